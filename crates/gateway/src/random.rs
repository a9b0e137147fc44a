//! Names that nobody can guess.

/// 192 random bits, in hexadecimal.
pub(crate) fn token() -> std::io::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    Ok(hex::encode(bytes))
}
