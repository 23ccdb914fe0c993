//! The form in which environment variables are read.

/// A setting without the spaces, line ends and quotes that job scripts and `.env` files leave around it.
///
/// ```
/// assert_eq!(omp_sys::text::unwrapped(" '\"guided, 4\" '\r"), "guided, 4");
/// ```
pub fn unwrapped(mut text: &str) -> &str {
    loop {
        text = text.trim();
        match ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)) {
            Some(inner) => text = inner,
            None => return text,
        }
    }
}
