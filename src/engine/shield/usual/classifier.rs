//! An online logistic regression that tells the usual requests from the present ones.

use super::super::arrival::Traits;

/// High, so that a swarm's looks are learned within its first few dozen requests.
const LEARNING_RATE: f32 = 0.15;
/// The weights of one trait. Values that share one blur a little.
const SLOTS: usize = 2048;

/// A request's traits, with those that the shield adds.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Features {
    pub traits: Traits,
    pub is_read_before: bool,
    pub cost: f32,
    /// The work that its visitor took lately.
    pub taken: f32,
}

type Values = [u16; 10];

#[derive(Debug)]
pub struct Classifier(Box<[[f32; SLOTS]]>);

impl Default for Classifier {
    fn default() -> Self {
        Self(vec![[0.0; SLOTS]; Values::default().len()].into())
    }
}

impl Features {
    fn values(&self) -> Values {
        let Traits { network, agent, shape, language, referer, is_posing } = self.traits;
        let magnitude = |work: f32| work.ln().round() as i16 as u16;
        let (cost, taken) = (magnitude(self.cost), magnitude(self.taken + self.cost / 2.0));
        let [is_posing, is_read_before] = [is_posing, self.is_read_before].map(u16::from);
        let taken = taken.wrapping_sub(cost);
        [0, network, agent, shape, language, referer, is_posing, is_read_before, cost, taken]
    }
}

impl Classifier {
    /// The log-odds that such a request is from the usual ones rather than the present ones.
    pub fn score(&self, features: &Features) -> f32 {
        let weights = self.0.iter().zip(features.values());
        weights.map(|(weights, value)| weights[usize::from(value) % SLOTS]).sum()
    }

    pub fn train(&mut self, features: &Features, is_usual: bool) {
        let error = f32::from(is_usual) - 1.0 / (1.0 + (-self.score(features)).exp());
        for (weights, value) in self.0.iter_mut().zip(features.values()) {
            weights[usize::from(value) % SLOTS] += LEARNING_RATE * error;
        }
    }
}
