//! The steps of one decision, for `explain`.

#[derive(Debug, serde::Serialize)]
pub struct Step {
    pub step: String,
    pub result: String,
}

/// Collects steps when it is on, and costs one branch when it is off.
#[derive(Debug, Default)]
pub struct Trace(pub Option<Vec<Step>>);

impl Trace {
    #[inline(always)]
    pub fn note<T: ToString>(&mut self, step: &str, result: impl FnOnce() -> T) {
        if let Some(steps) = &mut self.0 {
            add(steps, step, result);
        }
    }
}

/// Adds a step. It is not inlined, which keeps formatting out of the code that every request runs.
#[cold]
#[inline(never)]
fn add<T: ToString>(steps: &mut Vec<Step>, step: &str, result: impl FnOnce() -> T) {
    steps.push(Step { step: step.to_owned(), result: result().to_string() });
}
