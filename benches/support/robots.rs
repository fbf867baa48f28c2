//! A robots.txt of any size.

/// A quarter of the rules have wildcards, as in large real files.
pub fn with_rules(count: usize) -> String {
    let rule = |n: usize| match n % 8 {
        0 => format!("Disallow: /*?filter{n}=\n"),
        1 => format!("Disallow: /shop{n}/*/cart$\n"),
        2 => format!("Allow: /section{}/open{n}\n", n + 1),
        _ => format!("Disallow: /section{n}/\n"),
    };
    "User-agent: *\n".to_owned() + &(0..count).map(rule).collect::<String>()
}
