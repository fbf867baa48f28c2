//! The shield's common measures, and rates that forget.

/// What counts as now: long enough to even out chance, and short enough to catch a swarm's onset.
pub const MOMENT: f64 = 3.0;
/// How long a finding stands without new evidence. Longer than a swarm's pauses, so nothing flaps.
pub const HOLD: f64 = 30.0;
/// What counts as lately: longer than any burst, and short against the day's rise and fall.
pub const LATELY: f64 = 600.0;
/// What counts as lasting: longer than a link brings a crowd.
pub const LASTING: f64 = 6.0 * 3600.0;

/// By this factor one figure is clearly more than another, since chance alone seldom doubles a rate.
pub const CLEARLY: f64 = 2.0;
/// The workers that the excess must ask for before it is looked into. Less harms no site.
pub const NOTICEABLE: f64 = 0.6;
/// The workers at which it counts as gone again.
pub const SLIGHT: f64 = NOTICEABLE / CLEARLY;
/// The workers that anything may have: a quiet site's chance traffic, or a crawl.
pub const TRIFLE: f64 = 0.17;

/// So many requests more or less are at the site by chance.
pub const FEW: f64 = 2.0;
/// Fewer visitors than this leave too much to chance, and one person's tabs or one crawler are no swarm.
pub const SEVERAL: usize = 8;
/// The requests of a running mean, so that several odd ones hardly move it.
pub const MANY: f64 = (SEVERAL * SEVERAL) as f64;

/// The time as the parts are told it.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub now: f64,
    pub elapsed: f64,
    /// [`MOMENT`], or longer where pages are so slow that it would hold too few of them.
    pub moment: f64,
}

impl Tick {
    /// The share that is left of what is remembered for so long.
    pub fn kept(self, span: f64) -> f64 {
        (-self.elapsed / span).exp()
    }
}

/// About how many visitors there have been, as a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Headcount(u64);

impl Headcount {
    pub fn add(&mut self, visitor: u64) {
        self.0 |= 1_u64.rotate_left(visitor as u32);
    }

    pub fn is_several(self) -> bool {
        self.0.count_ones() as usize >= SEVERAL
    }
}

/// An amount per second, averaged exponentially over a moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    pub per_second: f64,
    moment: f64,
}

impl Rate {
    /// Gives what that adds to the rate.
    pub fn add(&mut self, amount: f64) -> f64 {
        let more = amount / self.moment.max(MOMENT);
        self.per_second += more;
        more
    }

    pub fn tick(&mut self, tick @ Tick { moment, .. }: Tick) {
        *self = Self { per_second: self.per_second * tick.kept(moment), moment };
    }
}

/// Whether some traffic is enough to be looked into.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    work: Rate,
    /// Since the work was last slight.
    visitors: Headcount,
}

impl Demand {
    pub fn workers(&self) -> f64 {
        self.work.per_second
    }

    pub fn is_noticeable(&self) -> bool {
        self.workers() > NOTICEABLE && self.visitors.is_several()
    }

    pub fn add(&mut self, visitor: u64, work: f64) {
        self.work.add(work);
        self.visitors.add(visitor);
    }

    pub fn tick(&mut self, tick: Tick) {
        self.work.tick(tick);
        if self.workers() < SLIGHT {
            self.visitors = Headcount::default();
        }
    }
}
