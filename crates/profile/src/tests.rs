use super::*;

const TWO_DEVICES: &str = r#"a driver's warning
{ "platforms" : [], "devices" : [ { }, { "online" : [
  { "CL_DEVICE_NAME" : "Some CPU", "CL_DEVICE_TYPE" : { "raw" : 2 } },
  { "CL_DEVICE_NAME" : "Some GPU", "CL_DEVICE_TYPE" : { " raw " : 4, "type" : [ "CL_DEVICE_TYPE_GPU" ] },
    "CL_DEVICE_VENDOR" : "NVIDIA Corporation", "CL_DEVICE_VERSION" : "OpenCL 1.2 CUDA", "CL_DEVICE_EXTENSIONS" : "cl_khr_fp64",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE" : 4096, "CL_DEVICE_MAX_WORK_ITEM_SIZES" : [ 4096, 512, 64 ],
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE" : 1000, "CL_DEVICE_QUEUE_PROPERTIES" : { "raw" : 3 },
    "CL_DEVICE_SVM_CAPABILITIES" : "<printDeviceInfo:1: get CL_DEVICE_SVM_CAPABILITIES : error -30>" } ] } ],
  "behaviour" : { "private_bytes" : 100 } }"#;

fn parse(text: &str, choice: Option<&str>) -> Result<DeviceProfile, String> {
    DeviceProfile::of_device("file", &file::device_in(text, choice)?)
}

#[test]
fn the_first_gpu_of_a_file_gets_its_makers_behaviour_and_what_the_driver_can_do() {
    let profile = parse(TWO_DEVICES, None).unwrap();
    assert_eq!((profile.limits.group_size, profile.limits.item_sizes), (1024, [1024, 512, 64]));
    assert_eq!((profile.behaviour.sub_group_size, profile.behaviour.private_bytes), (32, 100));
    let numbers = ["CL_DEVICE_QUEUE_ON_HOST_PROPERTIES", "CL_DEVICE_SVM_CAPABILITIES"];
    assert_eq!(numbers.map(|name| profile.answers.number(name)), [3, 0]);
    assert!(profile.offers("__opencl_c_fp64") && !profile.offers("__opencl_c_generic_address_space"));
    assert!(profile.has_language((1, 2)) && !profile.has_language((3, 0)));
}

#[test]
fn a_damaged_file_is_refused_with_its_cause() {
    for (text, choice, cause) in [
        ("Number of platforms 1".into(), None, "clinfo --json"),
        (TWO_DEVICES[..300].into(), None, "damaged: EOF"),
        ("{}".into(), None, "lists no device"),
        (r#"{"weftcl_profile": 2}"#.into(), None, "format 2"),
        (TWO_DEVICES.into(), Some("cpu"), "no CL_DEVICE_VERSION"),
        (TWO_DEVICES.into(), Some("7"), r#"#1 "Some GPU""#),
        (TWO_DEVICES.replace(": 1000", ": -1"), None, "CL_DEVICE_MAX_MEM_ALLOC_SIZE cannot be -1"),
        (TWO_DEVICES.replace("512", "0"), None, "no room"),
        (TWO_DEVICES.replace("private_bytes", "private"), None, "no behaviour named"),
    ] {
        let problem = parse(&text, choice).unwrap_err();
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn a_profile_that_was_shown_can_be_read_again() {
    for (name, _) in BUILT_IN {
        let shown = DeviceProfile::load(name).unwrap().to_json();
        assert_eq!(parse(&shown, None).unwrap().to_json(), shown);
    }
}

#[test]
fn the_queries_are_sorted() {
    assert!(queries::QUERIES.is_sorted_by(|a, b| a.0 < b.0));
}
