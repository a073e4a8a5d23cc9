//! Shows the values of a stopped launch to the client, as trees that it opens level by level.

use serde_json::{Value, json};
use weftcl_exec::printable;
use weftcl_ir::debug::{PROGRAM_SCOPE, SourceType};

use crate::Result;
use crate::expression::{Expression, FUNCTION_NAMES, Printer, SourceValue, type_name};
use crate::protocol::text;
use crate::stop::{Frame, Stop};
use crate::view::ItemView;
use crate::watch::Watch;

/// The elements that one answer has. A client asks for more in pages.
const MOST_ELEMENTS: u64 = 1000;

#[derive(Clone)]
pub struct Container {
    frame: Frame,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Arguments,
    Locals,
    Ids,
    Program,
    /// With the expression that gives it.
    Value(SourceValue, String),
}

/// A name, the expression that gives the value, and the value.
type Child = (String, String, Result<SourceValue>);

fn element_count(view: &ItemView, value: &SourceValue) -> u64 {
    match &value.ty {
        SourceType::Array(_, count) => *count,
        SourceType::Vector(_, count) => (*count).into(),
        SourceType::Pointer(pointee, _) => {
            let room = |address| Some(view.object_at(address)?.region.room_after(address, false));
            let room = view.scalar(value).ok().and_then(|address| room(address.bits));
            room.and_then(|room| room.checked_div(view.info.size_of(pointee))).unwrap_or(0)
        }
        _ => 0,
    }
}

impl Stop<'_, '_> {
    fn reference(&mut self, frame: Frame, contents: Contents) -> usize {
        self.containers.push(Container { frame, contents });
        self.containers.len()
    }

    fn container(&self, arguments: &Value) -> Option<Container> {
        self.containers.get((arguments["variablesReference"].as_u64()? as usize).checked_sub(1)?).cloned()
    }

    pub fn scopes(&mut self, frame: Frame) -> Result<Value> {
        let mut all = vec![
            ("Locals", "locals", Contents::Locals),
            ("Arguments", "arguments", Contents::Arguments),
            ("Work-item", "registers", Contents::Ids),
        ];
        if !self.run.program.info.scopes[PROGRAM_SCOPE as usize].variables.is_empty() {
            all.push(("Program", "globals", Contents::Program));
        }
        let scopes = all.into_iter().map(|(name, hint, contents)| {
            json!({ "name": name, "presentationHint": hint, "expensive": false, "variablesReference": self.reference(frame, contents) })
        });
        Ok(json!({ "scopes": Vec::from_iter(scopes) }))
    }

    fn children(
        &self,
        Container { frame, contents }: &Container,
        first: u64,
        most: u64,
    ) -> Result<Vec<Child>> {
        let view = self.view(*frame);
        let is_outermost =
            |variable: &u32| view.info.scopes[PROGRAM_SCOPE as usize].variables.contains(variable);
        let variables = |is_wanted: &dyn Fn(&u32, bool) -> bool| {
            let mut children = Vec::<Child>::new();
            for number in
                view.variables().filter(|it| is_wanted(it, view.info.variables[*it as usize].is_parameter))
            {
                let name = &view.info.variables[number as usize].name;
                if children.iter().all(|inner| inner.0 != *name) {
                    children.push((name.clone(), name.clone(), view.variable(number)));
                }
            }
            children
        };
        Ok(match contents {
            Contents::Locals if view.info.variables.is_empty() => return Err(crate::NO_VARIABLES.into()),
            Contents::Locals => variables(&|it, is_parameter| !is_parameter && !is_outermost(it)),
            Contents::Arguments => variables(&|_, is_parameter| is_parameter),
            Contents::Program => variables(&|it, _| is_outermost(it)),
            Contents::Ids => {
                let functions =
                    ["global_id", "local_id", "group_id", "global_size", "local_size"].into_iter();
                let calls = functions
                    .flat_map(|name| (0..view.range.dimensions).map(move |d| format!("get_{name}({d})")));
                calls
                    .map(|call| {
                        (
                            call.clone(),
                            call.clone(),
                            Expression::parse(&call, view.info).and_then(|it| view.evaluate(&it)),
                        )
                    })
                    .collect()
            }
            Contents::Value(value @ SourceValue { ty: SourceType::Record(_), .. }, path) => view
                .members(value)
                .into_iter()
                .map(|(name, member)| (name.into(), format!("{path}.{name}"), Ok(member)))
                .collect(),
            Contents::Value(value, path) => {
                let element = |index: u64| {
                    (format!("[{index}]"), format!("{path}[{index}]"), view.element(value, index as i64))
                };
                (first..element_count(&view, value)).take(most as usize).map(element).collect()
            }
        })
    }

    /// The fields that the answers about a variable and about an expression have in common, and the value's text.
    fn describe(
        &mut self,
        frame: Frame,
        value: SourceValue,
        path: String,
        is_hex: bool,
    ) -> Result<(Value, String)> {
        let view = self.view(frame);
        let (shown, count) = (Printer::show(&view, &value, is_hex)?, element_count(&view, &value));
        let mut fields =
            json!({ "type": printable(&type_name(&value.ty, view.info)), "variablesReference": 0 });
        if count > 0 {
            fields["indexedVariables"] = count.min(i32::MAX as u64).into();
        }
        if count > 0 || matches!(value.ty, SourceType::Record(_)) {
            fields["variablesReference"] = self.reference(frame, Contents::Value(value, path)).into();
        }
        Ok((fields, shown))
    }

    pub fn variables(&mut self, arguments: &Value) -> Result<Value> {
        let container = self.container(arguments).ok_or("that variable is from an earlier stop")?;
        let most = arguments["count"]
            .as_u64()
            .filter(|&count| count > 0)
            .unwrap_or(MOST_ELEMENTS)
            .min(10 * MOST_ELEMENTS);
        let has_elements = matches!(&container.contents, Contents::Value(value, _) if !matches!(value.ty, SourceType::Record(_)));
        let most = if has_elements && arguments["filter"] == "named" { 0 } else { most };
        let children = self.children(&container, arguments["start"].as_u64().unwrap_or(0), most)?;
        let variables = children.into_iter().map(|(name, path, value)| {
            let described = value.and_then(|value| {
                self.describe(container.frame, value, path.clone(), arguments["format"]["hex"] == true)
            });
            let (mut fields, shown) = described
                .unwrap_or_else(|problem| (json!({ "variablesReference": 0 }), format!("<{problem}>")));
            (fields["name"], fields["evaluateName"], fields["value"]) =
                (printable(&name).into(), path.into(), shown.into());
            fields
        });
        Ok(json!({ "variables": Vec::from_iter(variables) }))
    }

    fn value_of(&self, expression: &str, frame: Frame) -> Result<SourceValue> {
        self.view(frame).evaluate(&Expression::parse(expression, &self.run.program.info)?)
    }

    pub fn evaluate(&mut self, expression: &str, frame: Frame, is_hex: bool) -> Result<Value> {
        let (mut fields, shown) =
            self.describe(frame, self.value_of(expression, frame)?, format!("({expression})"), is_hex)?;
        fields["result"] = shown.into();
        Ok(fields)
    }

    /// The names that may stand at the end of a text.
    pub fn completions(&self, arguments: &Value) -> Result<Value> {
        let (view, line) = (self.view(self.frame(arguments)?), text(&arguments["text"]));
        let before = line.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_');
        let whole =
            before.strip_suffix('.').map(|it| ("", it)).or(before.strip_suffix("->").map(|it| ("*", it)));
        let names: Vec<String> = match whole {
            Some((star, whole)) => {
                let whole = whole.rsplit([' ', '(']).next().unwrap_or_default();
                let value = self.value_of(&format!("{star}{whole}"), self.frame(arguments)?).ok();
                value.iter().flat_map(|value| view.members(value)).map(|it| it.0.into()).collect()
            }
            None => {
                let variables = view.variables().map(|it| view.info.variables[it as usize].name.as_str());
                variables.chain(FUNCTION_NAMES.split_whitespace()).map(Into::into).collect()
            }
        };
        let fitting = names.iter().filter(|name| name.starts_with(&line[before.len()..]));
        Ok(json!({ "targets": Vec::from_iter(fitting.map(|name| json!({ "label": printable(name) }))) }))
    }

    pub fn offer_watch(&self, arguments: &Value) -> Result<Value> {
        let name = text(&arguments["name"]);
        let (frame, expression) = match self.container(arguments) {
            Some(container) => {
                let index = name.trim_matches(['[', ']']).parse().unwrap_or(0);
                let child = self.children(&container, index, 1)?.into_iter().find(|child| child.0 == name);
                (container.frame, child.ok_or("there is no such variable")?.1)
            }
            None => (self.frame(arguments)?, name.to_owned()),
        };
        let (info, group) = (&self.run.program.info, (self.run.number, self.run.now.group));
        let watch = self
            .value_of(&expression, frame)
            .and_then(|value| Watch::new(&expression, value, &self.view(frame), info, group));
        Ok(match watch {
            Ok(watch) => {
                let offered = &mut self.run.session.state.lock().offered_watches;
                offered.push(watch);
                let id = format!("{}/{}", std::process::id(), offered.len() - 1);
                json!({ "dataId": id, "description": expression, "accessTypes": ["write"] })
            }
            Err(problem) => json!({ "dataId": null, "description": problem }),
        })
    }
}
