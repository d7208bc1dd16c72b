//! Each pod's place in its log, and the gaps in it.

use super::Analysis;
use crate::api::{Gap, Stream, Time, limits};

/// Valid until the next call of [`Analysis::stream_of`] for a pod that is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub(super) usize);

impl Analysis {
    pub fn stream_of(&mut self, pod: &str) -> StreamId {
        let streams = &mut self.status.checkpoint.streams;
        if let Some(index) = streams.iter().position(|stream| stream.pod == pod) {
            return StreamId(index);
        }
        // A static pod can vanish and come back with the same log, so a place is kept for as long as there is room.
        if streams.len() >= limits::STREAMS && !self.saved {
            streams.remove(streams.iter().position(|stream| stream.gone).unwrap_or(0));
        }
        streams.push(Stream { pod: pod.to_owned(), ..Stream::default() });
        StreamId(streams.len() - 1)
    }

    pub fn stream(&mut self, id: StreamId) -> &mut Stream {
        &mut self.status.checkpoint.streams[id.0]
    }

    /// Lines after the stream's cursor may be missing.
    pub fn gap(&mut self, id: StreamId) {
        if let Some(cursor) = self.stream(id).cursor {
            self.gap_after(id, cursor.time);
        }
    }

    /// A new container's log has been read, which followed the line at `after`. Without its start, it was rotated.
    pub fn check_container_start(&mut self, id: StreamId, after: Time) {
        if self.process(id).is_some_and(|process| process.started_at.is_none() && process.exit.is_none()) {
            self.gap_after(id, after);
        }
    }

    fn gap_after(&mut self, id: StreamId, after: Time) {
        let gap = Gap { pod: self.stream(id).pod.clone(), after };
        if !self.status.gaps.contains(&gap) {
            self.status.gaps.push(gap);
        }
        if self.status.gaps.len() > limits::GAPS {
            self.status.gaps.remove(0);
            self.status.dropped.gaps += 1;
        }
    }

    /// The line that a gap was recorded after has turned up again, so nothing after it is missing.
    pub fn close_gap(&mut self, pod: &str, after: Time) {
        self.status.gaps.retain(|gap| gap.pod != pod || gap.after != after);
    }

    /// The pod is no longer listed. Unless its log was read to the end, lines may have gone with it.
    pub fn pod_gone(&mut self, pod: &str, read_to_end: bool) {
        let id = self.stream_of(pod);
        if !std::mem::replace(&mut self.stream(id).gone, true) && !read_to_end && !self.has_exited(id) {
            self.gap(id);
        }
        self.stream(id).termination.iter_mut().for_each(|termination| termination.crash_looping = false);
    }

    /// The pod is listed. Whether the kubelet is backing off from it is told anew each time.
    pub fn pod_listed(&mut self, pod: &str) {
        let id = self.stream_of(pod);
        let stream = self.stream(id);
        stream.gone = false;
        stream.termination.iter_mut().for_each(|termination| termination.crash_looping = false);
    }

    /// The stream goes on in another file: a new container's, or one that may be either that or a rotation.
    pub fn next_file(&mut self, id: StreamId, is_new_container: bool) {
        if is_new_container || self.has_exited(id) {
            self.stream(id).in_process = false;
        }
    }

    fn has_exited(&mut self, id: StreamId) -> bool {
        self.process(id).is_some_and(|process| process.exit.is_some())
    }

    pub fn long_line(&mut self) {
        self.status.dropped.long_lines += 1;
    }
}
