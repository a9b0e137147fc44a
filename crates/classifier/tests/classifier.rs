//! Compares scores with those of Python's transformers, and checks windows, labels and faulty models.
//!
//! `fixtures/generate.py` writes the tiny models and the reference scores.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolbooth_classifier::{Classifier, Error};

const TOLERANCE: f32 = 2e-5;

#[test]
fn every_architecture_agrees_with_transformers() {
    for name in read(&fixture("models.json"))["models"].as_object().unwrap().keys() {
        compare(name, &load(&fixture(name), &[]).unwrap(), &texts());
    }
}

/// Downloads 270 MB the first time.
#[test]
fn a_model_from_the_hub_agrees_with_transformers() {
    let name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
    let mut texts = texts();
    texts.push(texts.last().unwrap().repeat(8));
    compare(name, &Classifier::load(name, &["negative".into()]).unwrap(), &texts);
}

#[test]
fn windows_cover_awkward_texts() {
    let pieces = ["word ", "🙂", "e\u{301} ", "ﷺ", " \n", "\0a ", "\u{200b}b ", "</s>", "<pad>", "漢", "İ."];
    for name in ["bert", "roberta", "deberta-v3"] {
        let classifier = load(&fixture(name), &[]).unwrap();
        assert_eq!(classifier.score("").unwrap(), []);
        for piece in pieces {
            let text = format!(" {} end\n", piece.repeat(90));
            let mut covered = 0;
            for (bytes, probability) in classifier.score(&text).unwrap() {
                assert!(
                    bytes.start <= covered && text.get(bytes.clone()).is_some(),
                    "{name} {piece:?} {bytes:?}"
                );
                assert!((0.0..=1.0).contains(&probability));
                covered = bytes.end;
            }
            assert_eq!(covered, text.len(), "{name} {piece:?}");
        }
    }
}

#[test]
fn threads_share_a_classifier() {
    let classifier = std::sync::Arc::new(load(&fixture("bert"), &[]).unwrap());
    let expected = classifier.score("hello").unwrap();
    assert_eq!(std::thread::spawn(move || classifier.score("hello").unwrap()).join().unwrap(), expected);
}

#[test]
fn named_labels_replace_the_guess() {
    let score = |labels| load(&fixture("deberta-v3"), labels).unwrap().score("hello").unwrap()[0].1;
    assert!((score(&["benign"]) + score(&[]) - 1.0).abs() < TOLERANCE);
    assert!((score(&["Injection"]) + score(&["JAILBREAK"]) - score(&[])).abs() < TOLERANCE);
}

#[test]
fn unclear_labels_are_listed() {
    for labels in [&["injection", "spam"][..], &["benign", "injection", "jailbreak"]] {
        let message = load(&fixture("deberta-v3"), labels).err().unwrap().to_string();
        assert!(message.ends_with("BENIGN, INJECTION, JAILBREAK"), "{message}");
    }
    let message = refusal(&with_setting("bert", "id2label", json!({"0": "ham", "1": "spam"})));
    assert!(message.ends_with("ham, spam"), "{message}");
}

#[test]
fn faulty_settings_are_explained() {
    for (name, key, value, expected) in [
        ("bert", "model_type", json!("gpt2"), "model_type is \"gpt2\""),
        ("bert", "architectures", json!(["BertForTokenClassification"]), "not a sequence classifier"),
        ("bert", "position_embedding_type", json!("relative_key"), "absolute positions"),
        ("bert", "hidden_act", json!("mish"), "activation \"mish\""),
        ("bert", "hidden_size", json!(32), "shape"),
        ("bert", "num_attention_heads", json!(0), "config.json"),
        ("bert", "num_attention_heads", json!(3), "multiple"),
        ("bert", "num_hidden_layers", json!(u64::MAX), "no tensor bert.encoder.layer.2"),
        ("bert", "max_position_embeddings", json!(2), "no room"),
        ("bert", "id2label", json!({"0": "safe", "1": "unsafe", "2": "odd"}), "classifier.weight"),
        ("bert", "id2label", json!({"0": "safe", "2": "unsafe"}), "gaps"),
        ("deberta-v3", "position_buckets", json!(8), "rel_embeddings"),
        ("modernbert", "num_attention_heads", json!(16), "odd head size"),
    ] {
        let message = refusal(&with_setting(name, key, value));
        assert!(message.contains(expected), "{key}: {message}");
    }
}

#[test]
fn a_missing_or_cut_file_is_named() {
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = copy("bert");
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        for length in [0, 5, 100, bytes.len() - 3] {
            fs::write(&path, &bytes[..length]).unwrap();
            assert!(refusal(&folder).contains(file));
        }
        fs::remove_file(path).unwrap();
        assert!(refusal(&folder).contains(&format!("has no {file}")));
    }
}

#[test]
fn a_broken_model_gives_no_score() {
    let fails = |folder: &TempDir| {
        matches!(load(folder.path(), &[]).unwrap().score("hello there"), Err(Error::Inference(_)))
    };
    let mismatched = copy("bert");
    fs::copy(fixture("roberta/tokenizer.json"), mismatched.path().join("tokenizer.json")).unwrap();
    assert!(fails(&mismatched));

    let not_a_number = copy("bert");
    let path = not_a_number.path().join("model.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    bytes.last_chunk_mut::<4>().unwrap().copy_from_slice(&f32::NAN.to_le_bytes());
    fs::write(path, bytes).unwrap();
    assert!(fails(&not_a_number));
}

fn compare(name: &str, classifier: &Classifier, texts: &[String]) {
    let expected: Vec<Vec<(usize, f32)>> =
        serde_json::from_value(read(&fixture("scores.json"))[name].take()).unwrap();
    assert_eq!(expected.len(), texts.len());
    assert!(expected.last().unwrap().len() > 1, "{name} is never given several windows");
    for (text, expected) in texts.iter().zip(expected) {
        let actual = classifier.score(text).unwrap();
        let context = format!("{name} on {text:?}: {actual:?}, not {expected:?}");
        assert_eq!(actual.len(), expected.len(), "{context}");
        for ((bytes, probability), (start, reference)) in actual.iter().zip(&expected) {
            assert!(bytes.start == *start && (probability - reference).abs() < TOLERANCE, "{context}");
        }
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn texts() -> Vec<String> {
    serde_json::from_value(read(&fixture("texts.json"))).unwrap()
}

fn load(folder: &Path, labels: &[&str]) -> Result<Classifier, Error> {
    let labels: Vec<String> = labels.iter().map(|label| label.to_string()).collect();
    Classifier::load(folder.to_str().unwrap(), &labels)
}

fn refusal(folder: &TempDir) -> String {
    load(folder.path(), &[]).err().unwrap().to_string()
}

fn copy(name: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

fn with_setting(name: &str, key: &str, value: Value) -> TempDir {
    let folder = copy(name);
    let path = folder.path().join("config.json");
    let mut config = read(&path);
    config[key] = value;
    fs::write(path, config.to_string()).unwrap();
    folder
}
