/// Reads an environment variable. A value that is not UTF-8 is kept, so that it fails where it is
/// used and is not passed over.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}
