//! The shape of the source: small folders, and imports that point one way.
//!
//! A module declares the order of its rooms in its own documentation, as `a > {b, c} > d`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

static COMMENTS: LazyLock<Regex> = LazyLock::new(|| Regex::new("//.*").unwrap());
static PATHS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\w+|\{[^;]*)").unwrap());
static FIRST_NAMES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[{,]\s*(\w+)(?:::\{[^}]*\})?").unwrap());

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The folder and everything below it.
fn tree(path: &Path) -> Vec<PathBuf> {
    let below = if path.is_dir() { entries(path) } else { Vec::new() };
    below.iter().flat_map(|entry| tree(entry)).chain([path.to_owned()]).collect()
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

fn module_of(path: &Path) -> Vec<String> {
    let path = path.strip_prefix("src").unwrap().with_extension("");
    let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// The modules that a file names, as paths from the crate's root. Its tests may name any.
fn imports(file: &Path) -> Vec<Vec<String>> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap();
    let code = COMMENTS.replace_all(code, "");
    let mut found = Vec::new();
    for path in PATHS.captures_iter(&code) {
        let mut base = if &path[1] == "crate::" { Vec::new() } else { module_of(file) };
        base.truncate(base.len() - path[1].matches("super").count());
        base.extend(path[2].split_terminator("::").map(str::to_owned));
        let listed = FIRST_NAMES.captures_iter(&path[3]).map(|name| name[1].to_owned());
        let single = (!path[3].starts_with('{')).then(|| path[3].to_owned());
        found.extend(listed.chain(single).map(|last| [base.clone(), vec![last]].concat()));
    }
    found
}

/// The folder's rooms from the highest down; `None` if it declares no order.
fn order(folder: &Path) -> Option<Vec<Vec<String>>> {
    let text =
        ["mod.rs", "lib.rs"].iter().find_map(|name| fs::read_to_string(folder.join(name)).ok())?;
    let line =
        Regex::new(r"`([\w{}, ]+(?: > [\w{}, ]+)+)`").unwrap().captures(&text)?[1].to_owned();
    let level =
        |names: &str| names.trim_matches(['{', '}']).split(", ").map(str::to_owned).collect();
    Some(line.split(" > ").map(level).collect())
}

#[test]
fn no_folder_has_more_than_a_dozen_source_files() {
    for folder in tree(Path::new("src")).iter().filter(|path| path.is_dir()) {
        let count = entries(folder).iter().filter(|path| is_source(path)).count();
        assert!(count <= 12, "{folder:?} has {count}");
    }
}

#[test]
fn imports_point_one_way() {
    for folder in ["src", "src/engine", "src/config", "src/server"] {
        assert!(order(Path::new(folder)).is_some(), "{folder} declares no order");
    }
    let mut faults = Vec::new();
    for folder in tree(Path::new("src")) {
        let Some(order) = order(&folder) else { continue };
        let parent = module_of(&folder);
        let level = |room: &String| order.iter().position(|level| level.contains(room));
        for file in tree(&folder).iter().filter(|path| is_source(path)) {
            let Some(room) = module_of(file).get(parent.len()).cloned() else { continue };
            if level(&room).is_none() && room != "main" {
                faults.push(format!("the order of {folder:?} leaves out `{room}`"));
            }
            for import in imports(file) {
                let other = import.strip_prefix(&parent[..]).and_then(<[_]>::first);
                if other.is_some_and(|other| *other != room && level(other) <= level(&room)) {
                    faults.push(format!("{file:?} uses {}", import.join("::")));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
