//! What a shield has learned of its upstream, as it is stored and shared.

use super::super::costs::StoredCosts;
use super::super::trials::Audience;
use super::super::usual::{Learned, Usual};
use super::Shield;

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct StoredShield {
    costs: StoredCosts,
    usual: [Learned; 2],
    age: f64,
}

impl StoredShield {
    pub fn of_costs(costs: StoredCosts) -> Self {
        Self { costs, ..Self::default() }
    }
}

impl Shield {
    /// How many requests it has learned from lately.
    pub fn experience(&self) -> f64 {
        self.sum(|usual| usual.learned.seen)
    }

    pub fn stored(&self) -> StoredShield {
        let usual = self.usual.each_ref().map(|usual| usual.learned.clone());
        StoredShield { costs: self.costs.stored(), usual, age: self.age }
    }

    /// Takes over what another has learned, unless this one has seen more.
    pub fn restore(&mut self, StoredShield { costs, usual, age }: StoredShield) {
        let seen: f64 = usual.iter().map(|learned| learned.seen).sum();
        if age.is_finite() && seen >= self.experience() && usual.iter().all(Learned::is_sound) {
            self.costs.restore(costs);
            (self.usual, self.age) = (usual.map(Usual::new), age);
            for audience in Audience::ALL {
                self.trials.take_as_audited(audience, self.usual[audience as usize].workers());
            }
        }
    }
}
