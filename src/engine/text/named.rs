//! Enums with fixed names.

/// Declares an enum whose variants have fixed lower-case names in files, headers and logs.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name used in configuration, headers and logs.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }

            #[allow(dead_code, reason = "only some of these enums go into headers")]
            pub(crate) fn header_value(self) -> http::HeaderValue {
                match self { $(Self::$variant => const { http::HeaderValue::from_static($text) },)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|one| one.as_str().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| {
                    let help = $crate::engine::text::suggest::choices(text, &[$($text),+]);
                    format!("unknown {} `{text}`\n{help}", $what)
                })
            }
        }
    };
}
pub(crate) use named_enum;
