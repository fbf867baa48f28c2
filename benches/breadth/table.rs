//! Picking rows and printing them.

use crate::words::{is_picked, size};

pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// A cost, or what went wrong.
pub type Outcome = Result<Cost, String>;

#[derive(Default)]
pub struct Table {
    pub has_failed: bool,
}

impl Table {
    /// Measures the job at its usual size and at ten times that.
    pub async fn scaling(&mut self, name: &str, usual: usize, job: impl AsyncFn(usize) -> Outcome) {
        let usual = size(usual, usual.div_ceil(10));
        let both =
            |small: f64, large: f64| format!("{small:.1} | {large:.1} | {:.1}", large / small);
        self.row(name, async {
            let (small, large) = (job(usual).await?, job(usual * 10).await?);
            let time = both(small.seconds * 1e3, large.seconds * 1e3);
            Ok(format!("{usual} | {time} | {}", both(small.megabytes, large.megabytes)))
        })
        .await;
    }

    /// Measures a job once. The job itself checks that it gets the `answer`.
    pub async fn single(&mut self, name: &str, answer: &str, job: impl Future<Output = Outcome>) {
        self.row(&format!("limit: {name}"), async {
            let Cost { seconds, megabytes } = job.await?;
            Ok(format!("{answer} | {:.1} | {megabytes:.1}", seconds * 1e3))
        })
        .await;
    }

    async fn row(&mut self, name: &str, cells: impl Future<Output = Result<String, String>>) {
        if is_picked(name) {
            let cells = cells.await.unwrap_or_else(|fault| {
                self.has_failed = true;
                format!("FAILED: {:.300}", fault.replace('\n', " "))
            });
            println!("| {name} | {cells} |");
        }
    }
}
