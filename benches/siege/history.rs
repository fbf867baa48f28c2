//! A generated git history, the same on every run.

use crate::support::Folder;

const COMMITS: usize = 3_000;
pub const FILES: usize = 20;
const LINES: usize = 150;
const LINES_PER_COMMIT: usize = 6;

pub struct History {
    /// A bare repository.
    pub folder: Folder,
    /// Newest first. Each has every file.
    pub commits: Vec<String>,
}

impl History {
    pub fn generate() -> Self {
        let folder = Folder::with(&[("stream", &fast_import_stream())]);
        let script = "git init -q --bare -b main . && git fast-import --quiet <stream && \
                      git repack -adfq && git rev-list main";
        let ran = folder.run("sh", &["-c", script]);
        assert_eq!(ran.code, 0, "{}", ran.err);
        Self { folder, commits: ran.out.lines().map(str::to_owned).collect() }
    }
}

pub fn file_name(number: usize) -> String {
    format!("src/module_{}.rs", number % FILES)
}

/// The first commit adds every file, and each later one changes a few lines of one.
fn fast_import_stream() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |at: usize, commit: usize| format!("pub const VALUE_{at}: u32 = {commit};\n");
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut files = vec![(0..LINES).map(|at| line(at, 0)).collect::<Vec<_>>(); FILES];
    let mut stream = String::new();
    for commit in 0..COMMITS {
        let time = 1_600_000_000 + commit * 3_600;
        stream += &format!(
            "commit refs/heads/main\ncommitter Bench <bench@example.com> {time} +0000\n{}",
            data(&format!("Change {commit}"))
        );
        let file = random.usize(..FILES);
        for number in if commit == 0 { 0..FILES } else { file..file + 1 } {
            for at in std::iter::repeat_with(|| random.usize(..LINES)).take(LINES_PER_COMMIT) {
                files[number][at] = line(at, commit);
            }
            let text = data(&files[number].concat());
            stream += &format!("M 644 inline {}\n{text}", file_name(number));
        }
    }
    stream
}
