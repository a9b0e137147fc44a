//! Tests the cache against a stand-in for the hub.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

struct FakeHub {
    endpoint: String,
    home: tempfile::TempDir,
    requests: Receiver<String>,
}

impl FakeHub {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let response = respond(head.split(' ').nth(1).unwrap());
                sender.send(head).unwrap();
                stream.write_all(response.as_bytes()).unwrap();
            }
        });
        Self { endpoint, home: tempfile::tempdir().unwrap(), requests }
    }

    fn open(&self, model: &str, offline: bool) -> Result<Repository, Error> {
        Repository::open(model, &|name| match name {
            "HF_ENDPOINT" => Some(self.endpoint.clone()),
            "HF_HOME" => Some(self.home.path().display().to_string()),
            "HF_TOKEN" => Some("test-token".into()),
            "HF_HUB_OFFLINE" => Some(offline.to_string()),
            _ => None,
        })
    }

    fn refusal(&self, model: &str, offline: bool) -> String {
        self.open(model, offline).err().unwrap().to_string()
    }
}

fn respond(path: &str) -> String {
    let (status, body, withheld) = match path.replace(COMMIT, "COMMIT").as_str() {
        "/api/models/acme/guard/revision/main" => (200, format!(r#"{{"sha": "{COMMIT}"}}"#), 0),
        "/api/models/acme/odd/revision/main" => (200, r#"{"sha": "../elsewhere"}"#.into(), 0),
        "/api/models/acme/gated/revision/main" => (401, String::new(), 0),
        "/acme/guard/resolve/COMMIT/config.json" => (200, "{}".into(), 0),
        "/acme/guard/resolve/COMMIT/model.safetensors" => (200, "half".into(), 4),
        _ => (404, String::new(), 0),
    };
    format!(
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len() + withheld
    )
}

#[test]
fn asks_for_each_file_once() {
    let hub = FakeHub::start();
    let cached = hub.home.path().join(format!("hub/models--acme--guard/snapshots/{COMMIT}/config.json"));
    for offline in [false, false, true] {
        let repository = hub.open("acme/guard", offline).unwrap();
        assert_eq!(repository.get("config.json").unwrap().unwrap(), cached);
        assert_eq!(repository.get("tokenizer.json").unwrap(), None);
    }
    assert_eq!(fs::read_to_string(cached).unwrap(), "{}");
    let requests: Vec<_> = hub.requests.try_iter().collect();
    assert_eq!(requests.len(), 3);
    assert!(requests.iter().all(|head| head.contains("authorization: Bearer test-token")));
}

#[test]
fn keeps_nothing_of_a_broken_download() {
    let hub = FakeHub::start();
    let repository = hub.open("acme/guard", false).unwrap();
    assert!(matches!(repository.get("model.safetensors"), Err(Error::Hub { .. })));
    assert_eq!(fs::read_dir(repository.folder.join("snapshots").join(COMMIT)).unwrap().count(), 0);
}

#[test]
fn sends_nothing_offline_or_for_a_path() {
    let hub = FakeHub::start();
    assert!(hub.refusal("acme/guard", true).contains("offline mode is on"));
    for model in ["", "./guard", "/models/guard", "acme/../guard", "a/b/c", "acme/guard?x", "acme--guard"] {
        assert!(hub.refusal(model, false).contains("neither a folder nor"), "{model}");
    }
    assert_eq!(hub.requests.try_iter().count(), 0);
}

#[test]
fn explains_what_the_hub_refuses() {
    let hub = FakeHub::start();
    assert!(hub.refusal("acme/gated", false).contains("HF_TOKEN"));
    assert!(hub.refusal("acme/absent", false).contains("no such model"));
    assert!(hub.refusal("acme/odd", false).contains("names no commit"));
}
