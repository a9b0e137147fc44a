//! Names that nobody can guess.

/// 192 random bits, in hexadecimal.
pub(crate) fn token() -> std::io::Result<String> {
    bytes::<24>().map(hex::encode)
}

pub(crate) fn bytes<const COUNT: usize>() -> std::io::Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    Ok(bytes)
}
