//! A model's server on loopback that speaks each of the three APIs, and answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const APIS: [&str; 3] = ["openai", "openai-responses", "anthropic"];

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

#[derive(Clone)]
pub enum Reply {
    Text(String),
    Truncated(String),
    Declined,
    Status(u16, &'static str),
    /// A status, and a line of headers.
    Busy(u16, &'static str),
    /// Closes the connection without a word.
    HangUp,
    /// Holds the connection until the client gives up.
    Silence,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    pub fn schema(&self) -> &Value {
        ["/response_format/json_schema/schema", "/text/format/schema", "/output_config/format/schema"]
            .iter()
            .find_map(|at| self.body.pointer(at))
            .unwrap()
    }

    pub fn user(&self) -> &str {
        let messages = self.body.get("messages").or(self.body.get("input")).unwrap();
        messages.as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }

    pub fn case(&self) -> Value {
        serde_json::from_str(self.user().lines().nth(1).unwrap()).unwrap()
    }
}

impl From<Value> for Reply {
    fn from(answer: Value) -> Self {
        Self::Text(answer.to_string())
    }
}

impl Server {
    /// `script` is given each request and its number.
    pub fn start(script: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let shared = Arc::new((script, server.requests.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream.unwrap(), &shared.0, &shared.1));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, script: &impl Fn(&Request, usize) -> Reply, requests: &Mutex<Vec<Request>>) {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
        .to_lowercase();
    let length =
        head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let request = Request { body: serde_json::from_reader((&mut reader).take(length)).unwrap(), head };
    let number = {
        let mut requests = requests.lock().unwrap();
        requests.push(request.clone());
        requests.len() - 1
    };
    let (status, body) = match script(&request, number) {
        Reply::Silence => return drop(reader.read(&mut [0])),
        Reply::HangUp => return,
        Reply::Busy(status, header) => {
            let head = "connection: close\r\ncontent-length: 0";
            return drop(write!(stream, "HTTP/1.1 {status} -\r\n{header}\r\n{head}\r\n\r\n"));
        }
        Reply::Status(status, body) => (status, body.to_owned()),
        reply => (200, envelope(&request, reply).to_string()),
    };
    drop(write!(
        stream,
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    ));
}

fn envelope(request: &Request, reply: Reply) -> Value {
    let (text, ending) = match reply {
        Reply::Text(text) => (text, 0),
        Reply::Truncated(text) => (text, 1),
        _ => (String::new(), 2),
    };
    if request.head.starts_with("post /v1/chat/completions ") {
        let (message, finish) = (
            json!({ "role": "assistant", "content": text, "refusal": (ending == 2).then_some("No.") }),
            ["stop", "length", "stop"][ending],
        );
        json!({ "model": "m-2027", "choices": [{ "message": message, "finish_reason": finish }], "usage": { "prompt_tokens": 70, "completion_tokens": 7 } })
    } else if request.head.starts_with("post /v1/responses ") {
        let block = if ending == 2 {
            json!({ "type": "refusal", "refusal": "No." })
        } else {
            json!({ "type": "output_text", "text": text })
        };
        let aside = json!({ "type": "message", "phase": "commentary", "content": [{ "type": "output_text", "text": "Hm." }] });
        let (output, status) = (
            json!([{ "type": "reasoning", "summary": [] }, aside, { "type": "message", "content": [block] }]),
            ["completed", "incomplete", "completed"][ending],
        );
        json!({ "model": "m-2027", "status": status, "output": output, "usage": { "input_tokens": 70, "output_tokens": 7 } })
    } else {
        assert!(request.head.starts_with("post /v1/messages "), "{}", request.head);
        let (content, stop) = (
            json!([{ "type": "thinking", "thinking": "hm" }, { "type": "text", "text": text }]),
            ["end_turn", "max_tokens", "refusal"][ending],
        );
        json!({ "model": "m-2027", "content": content, "stop_reason": stop, "usage": { "input_tokens": 70, "output_tokens": 7 } })
    }
}
