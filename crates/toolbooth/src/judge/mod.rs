//! The harness around the model judge: it asks, checks, asks once more, and gives up on time.

mod api;
mod http;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use serde_json::{Value, json};
use toolbooth_engine::judge::{Answer, Duty, Judge, Opinion, Outcome, Prompt, Question};

use api::{Client, Failure};

const MAX_CACHED: usize = 10_000;
/// How much of an invalid answer is sent back with its error.
const MAX_ECHOED_BYTES: usize = 8 << 10;

pub(crate) struct Harness {
    judge: Judge,
    client: Client,
    cache: Mutex<HashMap<[u8; 32], Cached>>,
}

#[derive(Clone)]
struct Cached {
    at: Instant,
    answer: Answer,
    /// The exchange that gave it.
    exchange: Option<Value>,
}

/// A question's outcome, and the exchanges that led to it.
type Heard = (Outcome, Vec<Value>);

impl Harness {
    pub(crate) fn new(judge: &Judge) -> Self {
        Self { judge: judge.clone(), client: Client::new(), cache: Mutex::default() }
    }

    /// Adds to each event's opinion an outcome for each of its questions. Duties are asked side by side, and
    /// one duty's questions in one request.
    pub(crate) fn ask(&self, events: &mut [(&[Question], &mut Opinion)]) {
        let started = Instant::now();
        let mut by_duty = std::collections::BTreeMap::<Duty, (Vec<usize>, Vec<&Question>)>::new();
        for (index, (questions, opinion)) in events.iter_mut().enumerate() {
            for question in *questions {
                match self.cached(question) {
                    Some(heard) => add(opinion, question.duty, heard),
                    None => by_duty.entry(question.duty).or_default().extend([(index, question)]),
                }
            }
        }
        std::thread::scope(|scope| {
            let start = |(duty, (indices, questions)): (Duty, (Vec<usize>, Vec<_>))| {
                (
                    duty,
                    indices,
                    std::thread::Builder::new()
                        .spawn_scoped(scope, move || self.ask_duty(&questions, started)),
                )
            };
            for (duty, indices, thread) in by_duty.into_iter().map(start).collect::<Vec<_>>() {
                let mut heard =
                    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_default().into_iter();
                for index in indices {
                    let heard = heard
                        .next()
                        .unwrap_or_else(|| (Outcome::Unavailable("asking it failed".into()), Vec::new()));
                    events
                        .get_mut(index)
                        .into_iter()
                        .for_each(|(_, opinion)| add(opinion, duty, heard.clone()));
                }
            }
        });
    }

    fn ask_duty(&self, questions: &[&Question], started: Instant) -> Vec<Heard> {
        let first = self.exchange(questions, None, started);
        let finish = |(question, attempt): (&&Question, Result<Answer, Failure>)| {
            let mut transcript = vec![first.record.clone()];
            let attempt = attempt.or_else(|failure| {
                let Failure::Invalid(problem) = failure else { return Err(failure) };
                let mut second =
                    self.exchange(&[question], Some((first.written.as_str(), &problem)), started);
                transcript.push(second.record);
                let answer = second.attempts.pop().unwrap_or(Err(Failure::Invalid(problem)))?;
                // The retry mends the form of an answer. It is no second chance for the event.
                if Answer::seems_to_object(&first.written) && !answer.objects() {
                    return Err(Failure::Invalid(
                        "its second answer took back the objection of its first".into(),
                    ));
                }
                Ok(answer)
            });
            let outcome = match attempt {
                Ok(answer) => {
                    self.remember(question, &answer, transcript.last());
                    Outcome::Answered(answer)
                }
                Err(Failure::Invalid(problem) | Failure::Declined(problem)) => Outcome::Invalid(problem),
                Err(Failure::Unavailable(cause)) => Outcome::Unavailable(cause),
            };
            (outcome, transcript)
        };
        questions.iter().zip(first.attempts.clone()).map(finish).collect()
    }

    /// One request. `correction` is an earlier answer and what was wrong with it.
    fn exchange(
        &self,
        questions: &[&Question],
        correction: Option<(&str, &str)>,
        started: Instant,
    ) -> Exchange {
        let Some(prompt) = Prompt::of(questions) else { return Exchange::default() };
        let mut user = prompt.user.clone();
        if let Some((written, problem)) = correction {
            // Both can hold text from the case, so they are fenced like it.
            let earlier = json!({ "answer": written.get(..written.floor_char_boundary(MAX_ECHOED_BYTES)), "validation_error": problem });
            let earlier = earlier.to_string().replace('<', "\\u003c");
            user += &format!(
                "\nYour first answer was not valid. Answer again, mending this:\n<untrusted_data>\n{earlier}\n</untrusted_data>"
            );
        }
        let sent_at = Instant::now();
        let reply = self.client.complete(&self.judge, &prompt, &user, started);
        let attempts: Vec<_> = match &reply.failure {
            Some(failure) => vec![Err(failure.clone()); questions.len()],
            None => Question::check_all(questions, &reply.text)
                .into_iter()
                .map(|checked| checked.map_err(Failure::Invalid))
                .collect(),
        };
        let errors: Vec<String> =
            attempts.iter().filter_map(|attempt| attempt.as_ref().err().map(Failure::to_string)).collect();
        let record = json!({
            "prompt_version": prompt.version,
            "prompt": { "system": prompt.system, "user": user },
            "answer": reply.text,
            "errors": errors,
            "model": reply.model,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "latency_ms": sent_at.elapsed().as_millis(),
        });
        Exchange { attempts, written: reply.text, record }
    }

    fn cached(&self, question: &Question) -> Option<Heard> {
        let found =
            self.cache.lock().unwrap_or_else(PoisonError::into_inner).get(&question.cache_key?).cloned();
        let Cached { answer, mut exchange, .. } =
            found.filter(|cached| cached.at.elapsed() < self.judge.cache_for)?;
        exchange
            .as_mut()
            .and_then(Value::as_object_mut)
            .map(|record| record.insert("cached".into(), true.into()));
        Some((Outcome::Answered(answer), exchange.into_iter().collect()))
    }

    fn remember(&self, question: &Question, answer: &Answer, exchange: Option<&Value>) {
        let Some(key) = question.cache_key else { return };
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.retain(|_, cached| cached.at.elapsed() < self.judge.cache_for);
        if cache.len() < MAX_CACHED {
            cache.insert(
                key,
                Cached { at: Instant::now(), answer: answer.clone(), exchange: exchange.cloned() },
            );
        }
    }
}

#[derive(Default)]
struct Exchange {
    attempts: Vec<Result<Answer, Failure>>,
    written: String,
    record: Value,
}

fn add(opinion: &mut Opinion, duty: Duty, (outcome, transcript): Heard) {
    // The name goes into the log in the clear, so it must look like one.
    let is_name = |name: &&str| name.len() <= 128 && name.bytes().all(|byte| byte.is_ascii_graphic());
    let model = transcript.iter().find_map(|record| record.get("model")?.as_str().filter(is_name));
    opinion.model = model.map(str::to_owned).or(opinion.model.take());
    opinion.outcomes.push((duty, outcome));
    opinion.transcript.extend(transcript);
}
