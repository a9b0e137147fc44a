//! A streamed answer, with no transport: events in, events out.
//!
//! Events pass in order until a call, or text that may be a restricted value, stands in their way. The rest
//! leaves when the whole answer has been judged, just as an unstreamed one is.

use std::collections::VecDeque;

use serde_json::Value;
use toolbooth::reply::Clear;

use super::answer::JOINT;
use super::dialect::{Answer, Ending, Frame, Framing, Part, Progress, Queued};
use crate::serve::sse::Sse;

/// Each token comes with some hundred bytes of framing.
const MAX_STREAM_BYTES: usize = 256 << 20;

pub(super) struct Relay {
    framing: Box<dyn Framing>,
    answer: Answer,
    queue: VecDeque<Queued>,
    /// By part.
    sent: Vec<String>,
    watch: Watch,
    /// How the stream ended, once it has.
    end: Option<Result<(), Frame>>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    /// The session has read no restricted value.
    Off,
    On,
    /// The text has one, and waits for the verdict.
    Found,
}

impl Relay {
    pub(super) fn new(framing: Box<dyn Framing>, is_restricted: bool) -> Self {
        let watch = if is_restricted { Watch::On } else { Watch::Off };
        Self {
            framing,
            answer: Answer::default(),
            queue: VecDeque::new(),
            sent: Vec::new(),
            watch,
            end: None,
            bytes: 0,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    pub(super) fn is_whole(&self) -> bool {
        matches!(self.end, Some(Ok(())))
    }

    /// Takes an event of the provider's.
    pub(super) fn read(&mut self, event: Sse) {
        let Some(data) = event.data.filter(|data| !data.trim().is_empty() && !self.has_ended()) else {
            return;
        };
        self.bytes += data.len();
        if self.bytes > MAX_STREAM_BYTES {
            return self.fail("the model's stream is larger than 256 MiB");
        }
        let data = match data.trim() {
            "[DONE]" => Ok(Value::from("[DONE]")),
            text => super::parse(text.as_bytes()),
        };
        match data {
            Ok(data) => self.read_frame(Frame { name: event.event, data }),
            Err(_) => self.fail("the model's stream has an event that is not readable JSON"),
        }
    }

    pub(super) fn read_frame(&mut self, frame: Frame) {
        match self.framing.read(frame, &mut self.answer, &mut self.queue) {
            Progress::More => {}
            Progress::Whole => self.end = Some(Ok(())),
            Progress::Broken(frame) => self.end = Some(Err(frame)),
        }
    }

    /// Notes that no more events will come.
    pub(super) fn stop(&mut self) {
        if self.framing.may_end() {
            self.end.get_or_insert(Ok(()));
        }
        self.fail("the model's stream ended before its answer was whole");
    }

    pub(super) fn fail(&mut self, why: &str) {
        self.end.get_or_insert_with(|| {
            Err(self.framing.error(&format!("toolbooth: {why}, so no call was released")))
        });
    }

    /// The text that waits to be cleared, if there is any and it can be.
    pub(super) fn uncleared(&self) -> Option<String> {
        let (mut joined, mut last) = (String::new(), None);
        for queued in self
            .queue
            .iter()
            .take_while(|queued| self.watch == Watch::On && !matches!(queued, Queued::Call(_)))
        {
            if let Queued::Text { part, text, .. } = queued {
                joined += if last.replace(*part).is_some_and(|last| last != *part) { JOINT } else { "" };
                joined += text;
            }
        }
        last.map(|_| joined)
    }

    /// The events that may leave, given how much of [`Self::uncleared`] is `clear`.
    pub(super) fn release(&mut self, clear: Option<Clear>) -> Vec<Sse> {
        let mut credit =
            if self.watch == Watch::Off { usize::MAX } else { clear.map_or(0, |clear| clear.length) };
        if clear.is_some_and(|clear| clear.is_final) {
            self.watch = Watch::Found;
        }
        let (mut out, mut last) = (Vec::new(), None);
        while let Some(queued) = self.queue.pop_front() {
            let (part, mut text, frame) = match queued {
                Queued::Plain(frame) => {
                    out.push(self.send(frame));
                    continue;
                }
                Queued::Call(_) => {
                    self.queue.push_front(queued);
                    break;
                }
                Queued::Text { part, text, frame } => (part, text, frame),
            };
            if last.replace(part).is_some_and(|last| last != part) {
                credit = credit.saturating_sub(JOINT.len());
            }
            let rest = text.split_off(text.floor_char_boundary(credit));
            credit -= text.len();
            if rest.is_empty() {
                out.extend(self.send_text(part, &text, frame));
            } else {
                out.extend((!text.is_empty()).then(|| self.send_text(part, &text, frame.clone())).flatten());
                self.queue.push_front(Queued::Text { part, text: rest, frame });
                break;
            }
        }
        self.join_texts();
        out
    }

    pub(super) fn heartbeat(&self) -> Option<Sse> {
        self.framing.heartbeat().map(encode)
    }

    /// The answer, to be judged.
    pub(super) fn take_answer(&mut self) -> Answer {
        let mut answer = std::mem::take(&mut self.answer);
        if !self.is_whole() {
            (answer.ending, answer.stored_as) = (Ending::Broken, None);
        }
        answer
    }

    /// The rest of the stream, for the answer as it was judged.
    pub(super) fn finish(mut self, answer: Option<&Answer>) -> Vec<Sse> {
        let answer = match (self.end.take(), answer) {
            (Some(Ok(())), Some(answer)) => answer,
            (Some(Err(frame)), _) => return vec![self.send(frame)],
            _ => return vec![self.send(self.framing.error("toolbooth: the answer could not be judged"))],
        };
        let (mut out, mut is_told) = (Vec::new(), answer.notice.is_empty());
        let mut is_whole = vec![false; answer.parts.len()];
        for queued in std::mem::take(&mut self.queue) {
            let frames = match queued {
                Queued::Plain(frame) => vec![frame],
                Queued::Text { part, frame, .. } => {
                    if is_whole.get_mut(part).is_some_and(|is_whole| !std::mem::replace(is_whole, true)) {
                        let text = answer.text(part);
                        let rest =
                            self.sent.get(part).and_then(|sent| text.strip_prefix(sent)).unwrap_or(text);
                        out.extend(self.send_text(part, rest, frame));
                    }
                    continue;
                }
                Queued::Call(part) => {
                    let mut frames = if is_told { Vec::new() } else { self.framing.notice(answer) };
                    is_told = true;
                    if let Some(Part::Call(call)) = answer.parts.get(part) {
                        frames.extend(self.framing.call(call));
                    }
                    frames
                }
            };
            out.extend(frames.into_iter().map(|frame| self.send(frame)));
        }
        let notice = if is_told { Vec::new() } else { self.framing.notice(answer) };
        out.extend(notice.into_iter().map(|frame| self.send(frame)));
        out.extend(self.framing.close(answer).into_iter().map(|frame| self.send(frame)));
        out
    }

    /// Text that waits needs only one event for each run of it.
    fn join_texts(&mut self) {
        if !matches!(self.queue.back(), Some(Queued::Text { .. })) {
            return;
        }
        let mut joined = VecDeque::new();
        for queued in std::mem::take(&mut self.queue) {
            match (joined.back_mut(), queued) {
                (
                    Some(Queued::Text { part, text, frame }),
                    Queued::Text { part: next, text: more, frame: own },
                ) if *part == next => {
                    text.push_str(&more);
                    *frame = frame.take().or(own);
                }
                (_, queued) => joined.push_back(queued),
            }
        }
        self.queue = joined;
    }

    fn send_text(&mut self, part: usize, text: &str, frame: Option<Frame>) -> Option<Sse> {
        if self.sent.len() <= part {
            self.sent.resize(part + 1, String::new());
        }
        self.sent.get_mut(part)?.push_str(text);
        let mut frame = frame?;
        self.framing.set_text(&mut frame, text);
        Some(self.send(frame))
    }

    fn send(&mut self, mut frame: Frame) -> Sse {
        self.framing.finish(&mut frame, &self.sent);
        encode(frame)
    }
}

fn encode(Frame { name, data }: Frame) -> Sse {
    let data = if let Value::String(text) = data { text } else { data.to_string() };
    Sse { event: name, data: Some(data), ..Sse::default() }
}
