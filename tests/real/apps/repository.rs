//! A small git repository for the forges.

use super::site::run;
use crate::support::Folder;

/// Source files whose paths hold the names of costly routes.
pub const FILES: [&str; 11] = [
    "README.md",
    "commit/main.c",
    "lib/commits/list.c",
    "lib/blame/main.c",
    "blame/main.c",
    "compare/main.c",
    "archive/main.c",
    "snapshot/main.c",
    "log/main.c",
    "pulls/view/files.c",
    "graph",
];

/// Has two commits on `main` and the tag `v1`. Returns the last commit's id too.
pub fn repository() -> (Folder, String) {
    let folder = Folder::with(&FILES.map(|name| (name, "first\n")));
    let head = run(
        &folder,
        "git init -qb main; git config user.name Ada; git config user.email ada@site.example
         git add .; git commit -qm First; git tag v1
         echo second >>README.md; git commit -qam Second; git rev-parse HEAD",
    );
    (folder, head.trim().to_owned())
}
