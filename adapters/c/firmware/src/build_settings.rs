/// A number from the environment of the build.
pub(crate) const fn setting(text: Option<&str>, default: usize) -> usize {
    let Some(text) = text else { return default };
    match usize::from_str_radix(text, 10) {
        Ok(value) => value,
        Err(_) => panic!(
            "TALLYMARK_PAGE_SIZE, TALLYMARK_WRITE_SIZE and TALLYMARK_NAMES are decimal numbers"
        ),
    }
}
