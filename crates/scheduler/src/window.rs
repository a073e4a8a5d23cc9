//! Access windows: the bytes that a command's chunks touch, as a range that moves by a fixed step from chunk to chunk.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessWindow {
    /// The window of chunk zero.
    first: Range<i64>,
    step: i64,
    /// No chunk touches anything outside this.
    within: Range<i64>,
    /// The chunks that this window applies to.
    chunks: Range<u64>,
    pub is_write: bool,
}

/// Why a command does not overlap with its neighbours in the graph.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it prints")]
    Prints,
    #[error("it may wait for other work-items")]
    MayWait,
    #[error("it may fail for lack of private memory")]
    MayFail,
    #[error("it is too large to be analysed")]
    TooLarge,
    #[error("it has atomic or volatile accesses")]
    Signals,
    #[error("it follows a pointer that may lead to any allocation")]
    IndirectAccess,
    #[error("its analysis failed, through an internal error in the driver")]
    Panic,
    #[error("chaining it costs more time than it saves")]
    Costly,
    #[error("it is small")]
    Small,
    #[error("its time does not seem to go into memory")]
    Computes,
    #[error("it is a native kernel, or a run of small recorded commands")]
    Opaque,
    #[error("WEFTCL_OVERLAP is off")]
    Off,
    #[error("its queue is profiled")]
    Profiled,
    #[error("a check or another tool is on")]
    Checked,
    #[error("it writes memory that the host may be watching")]
    Watched,
    #[error("it waits for a command that runs whole")]
    FollowsWhole,
    #[error("a part of it may clash with much of an earlier command")]
    WideClash,
}

/// A chunk's number, and some bytes that it may touch.
pub type ChunkBytes = (u64, Range<i64>);

/// A piece that lies further than this many steps from its expected place is an exception.
const TOLERANCE: u64 = 32;
const MAX_EXCEPTIONS: usize = 4;

impl AccessWindow {
    /// No object is this large, and sums of a few such numbers cannot overflow.
    pub const FAR: i64 = 1 << 48;

    /// Every chunk may touch all of `bytes`.
    pub fn stationary(bytes: Range<i64>, is_write: bool) -> AccessWindow {
        AccessWindow { first: bytes.clone(), step: 0, within: bytes, chunks: 0..u64::MAX, is_write }
    }

    /// One window that holds each chunk's bytes. There is at least one chunk.
    pub fn covering(chunks: impl IntoIterator<Item = Range<i64>>, is_write: bool) -> AccessWindow {
        let pieces: Vec<ChunkBytes> = (0..).zip(chunks).collect();
        AccessWindow::around(&pieces, typical_step(&pieces), is_write)
    }

    /// Windows that hold all pieces, which are in the order of their chunks, with at least one for each.
    /// Where a stencil wraps round, a few chunks reach to the far end. They get windows of their own.
    pub fn fitted(pieces: &[ChunkBytes], is_write: bool) -> Vec<AccessWindow> {
        let (step, count) = (typical_step(pieces), pieces[pieces.len() - 1].0 + 1);
        let moved_back = |(chunk, bytes): &ChunkBytes| shifted(bytes, -step * *chunk as i64);
        let (usual, slack) =
            (moved_back(&pieces[pieces.len() / 2]), step.abs() * TOLERANCE.min(count / 4) as i64);
        let (regular, odd): (Vec<ChunkBytes>, Vec<ChunkBytes>) = pieces.iter().cloned().partition(|piece| {
            let own = moved_back(piece);
            usual.start - slack <= own.start && own.end <= usual.end + slack
        });
        let runs: Vec<&[ChunkBytes]> = odd.chunk_by(|a, b| b.0 <= a.0 + 1).collect();
        if runs.len() > MAX_EXCEPTIONS || odd.len() > regular.len() {
            return vec![AccessWindow::around(pieces, step, is_write)];
        }
        let exception = |run: &[ChunkBytes]| AccessWindow {
            chunks: run[0].0..run[run.len() - 1].0 + 1,
            ..AccessWindow::around(run, 0, is_write)
        };
        runs.into_iter().map(exception).chain([AccessWindow::around(&regular, step, is_write)]).collect()
    }

    fn around(pieces: &[ChunkBytes], step: i64, is_write: bool) -> AccessWindow {
        let first = pieces.iter().map(|(chunk, bytes)| shifted(bytes, -step * *chunk as i64)).reduce(hull);
        let within = pieces.iter().map(|(_, bytes)| bytes.clone()).reduce(hull);
        AccessWindow {
            first: first.unwrap_or_default(),
            step,
            ..AccessWindow::stationary(within.unwrap_or_default(), is_write)
        }
    }

    /// Returns the window shifted by `origin` and clipped to `bounds`.
    pub fn placed(&self, origin: i64, bounds: &Range<i64>) -> AccessWindow {
        let within = common(&shifted(&self.within, origin), bounds);
        AccessWindow { first: shifted(&self.first, origin), within, ..self.clone() }
    }

    pub fn stays_in(&self, bytes: &Range<i64>) -> bool {
        self.within.is_empty() || common(&self.within, bytes) == self.within
    }

    /// Merges two windows, if they have the same step and lie close together.
    pub fn joined(&self, other: &AccessWindow) -> Option<AccessWindow> {
        let first = hull(self.first.clone(), other.first.clone());
        let is_close = length(&first) <= length(&self.first) + length(&other.first) + self.step.abs();
        let within = hull(self.within.clone(), other.within.clone());
        let is_alike =
            (self.step, &self.chunks, self.is_write) == (other.step, &other.chunks, other.is_write);
        (is_alike && is_close).then(|| AccessWindow { first, within, ..self.clone() })
    }

    pub fn bytes_of(&self, chunk: u64) -> Range<i64> {
        let moved = || common(&shifted(&self.first, self.step * chunk as i64), &self.within);
        self.chunks.contains(&chunk).then(moved).unwrap_or_default()
    }

    /// Whether the order of the two commands can matter.
    pub fn clashes_with(&self, other: &AccessWindow) -> bool {
        (self.is_write || other.is_write) && !common(&self.within, &other.within).is_empty()
    }

    /// Those of `count` chunks that may touch some of `bytes`.
    pub fn chunks_touching(&self, bytes: &Range<i64>, count: u64) -> Range<u64> {
        let bytes = common(bytes, &self.within);
        if bytes.is_empty() {
            return 0..0;
        }
        // The window must have moved by more than the first of these, and by less than the second.
        let (least, most) = (bytes.start - self.first.end, bytes.end - self.first.start);
        let (least, most) = if self.step < 0 { (-most, -least) } else { (least, most) };
        let cut = |chunk: i64| (chunk.max(0) as u64).clamp(self.chunks.start, self.chunks.end).min(count);
        match self.step.abs() {
            0 => cut(0)..cut(i64::MAX),
            step => cut(least.div_euclid(step) + 1)..cut((most - 1).div_euclid(step) + 1),
        }
    }
}

/// Estimates the step as the median over pairs half the chunks apart, so that neither the ends nor rounding skew it.
fn typical_step(pieces: &[ChunkBytes]) -> i64 {
    let starts: Vec<i64> = pieces.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].1.start).collect();
    let apart = starts.len() / 2;
    let mut distances: Vec<i64> = starts.iter().zip(&starts[apart..]).map(|(from, to)| to - from).collect();
    let middle = distances.len() / 2;
    let (distance, steps) = (*distances.select_nth_unstable(middle).1, apart.max(1) as i64);
    (distance + distance.signum() * steps / 2) / steps
}

fn length(bytes: &Range<i64>) -> i64 {
    bytes.end - bytes.start
}

fn shifted(bytes: &Range<i64>, distance: i64) -> Range<i64> {
    bytes.start + distance..bytes.end + distance
}

fn common(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn hull(a: Range<i64>, b: Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_holds_its_chunks_and_finds_exactly_those_that_touch_a_range() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let (step, count) = (random.i64(-9..10), random.u64(1..12));
            let chunks = Vec::from_iter((0..count as i64).map(|chunk| {
                let start = step * chunk + random.i64(-3..4);
                start..start + random.i64(1..9)
            }));
            let pieces: Vec<ChunkBytes> = (0..).zip(chunks).collect();
            let windows = AccessWindow::fitted(&pieces, false);
            for (chunk, bytes) in &pieces {
                assert!(windows.iter().any(|it| common(bytes, &it.bytes_of(*chunk)) == *bytes), "{pieces:?}");
            }
            let window = random.choice(&windows).unwrap();
            let start = random.i64(-60..60);
            let bytes = start..start + random.i64(0..20);
            let touching = (0..count).filter(|&chunk| !common(&window.bytes_of(chunk), &bytes).is_empty());
            assert!(touching.eq(window.chunks_touching(&bytes, count)), "{window:?} {bytes:?}");
        }
    }

    #[test]
    fn a_clamp_at_the_ends_does_not_bend_the_step() {
        let chunks =
            Vec::from_iter((0..8).map(|chunk| (chunk * 100 - 10).max(0)..(chunk * 100 + 110).min(800)));
        assert_eq!(AccessWindow::covering(chunks, false).chunks_touching(&(300..400), 8), 2..5);
    }
}
