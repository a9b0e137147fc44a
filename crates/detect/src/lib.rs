//! Text to findings: prompt injection, personal data, addresses and data-subject requests.
//!
//! Every detector is a pure function of its text, needs no download and reads the text whole.
//! Ranges are byte offsets into the text that was given, on character boundaries.

pub mod action;
pub mod address;
pub mod dsr;
pub mod injection;
pub mod pii;
pub mod select;
mod simd;
pub mod words;
