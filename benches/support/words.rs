//! What the command line asks for.
#![allow(dead_code)]

/// Whether it has any of the words, if there are some.
pub fn is_picked(name: &str) -> bool {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    words.is_empty() || words.iter().any(|word| name.contains(word))
}

/// `--short` only shows that a benchmark still works, at sizes that suit a debug build.
pub fn size<T>(full: T, short: T) -> T {
    if std::env::args().any(|argument| argument == "--short") { short } else { full }
}
