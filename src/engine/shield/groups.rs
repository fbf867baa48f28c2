//! Groups of strangers. One stranger has no record, but those of one kind on URLs of like cost do:
//! people come back for a page's parts or the next page, and a swarm's addresses do not.

use super::average::Average;

/// Costs, in seconds, at which the next class of URLs starts.
const CLASSES: [f64; 4] = [0.01, 0.035, COSTLY, 0.5];
pub const COSTLY: f64 = 0.06;
/// How far back a group's record goes, in seconds.
pub const WINDOW: f64 = 4.0;
const SURGE_WINDOW: f64 = 0.5;
/// Fewer visitors than this within the window are no swarm, however much they ask for.
const MIN_MEMBERS: f64 = 6.0;
/// Fewer new requests a second than this may be chance.
const MIN_MOVED: f64 = 10.0;
/// The share of those served that must come back.
const MIN_RETURNS: f64 = 0.15;
/// How long a group is watched before it is called hollow, unless the site cannot wait.
const WATCH_SECONDS: f64 = 3.0;
/// How long a hollow group must be quiet before it is cleared. One of cheap URLs needs a quarter of it.
const CLEAR_SECONDS: f64 = 5.0;

/// The kind of a request, which decides what can be asked of its sender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PageLoad,
    /// Any other request of a browser.
    Fetch,
    Program,
}

/// What a visitor has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Level {
    #[default]
    Nothing,
    /// It was served as one of a group that raised no doubt.
    Served,
    /// It loaded a page, and then a part of it.
    LoadedParts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupId(std::num::NonZeroU8);

#[derive(Debug, Default)]
pub struct Group {
    /// Seconds of work asked for, served or not, over the long window and the short.
    work: Average,
    surge: Average,
    /// Requests, over the long window and the short.
    requests: (Average, Average),
    /// Visitors, each counted once in a window.
    members: Average,
    served: Average,
    /// What those really took, in case the costs are wrong.
    served_work: Average,
    returned: Average,
    pub is_heavy: bool,
    /// Since when it has been heavy with few coming back.
    doubted_since: Option<f64>,
    pub is_hollow: bool,
    has_taken_over: bool,
    quiet_since: Option<f64>,
}

#[derive(Debug)]
pub struct Groups([Group; 3 * 3 * (CLASSES.len() + 1)]);

/// The site's condition, which groups are judged against. All is in workers.
pub struct Conditions {
    /// What makes a group heavy.
    pub heavy: f64,
    /// A surge that the site is unlikely to bear.
    pub sudden: f64,
    /// The site's capacity, while it is strained.
    pub capacity: Option<f64>,
    /// Whether cheap page loads count too, since no cost is really known.
    pub is_blind: bool,
}

impl GroupId {
    pub fn of(kind: Kind, level: Level, cost: f64) -> Self {
        let class = CLASSES.iter().filter(|&&start| cost >= start).count();
        let index = (kind as usize * 3 + level as usize) * (CLASSES.len() + 1) + class;
        Self(std::num::NonZeroU8::MIN.saturating_add(index as u8))
    }

    fn index(self) -> usize {
        usize::from(self.0.get()) - 1
    }
}

impl Group {
    pub fn note_arrival(&mut self, cost: f64, is_member: bool) {
        self.work.add(cost);
        self.surge.add(cost);
        self.requests.0.add(1.0);
        self.requests.1.add(1.0);
        self.members.add(f64::from(u8::from(is_member)));
    }

    pub fn note_served(&mut self, work: f64) {
        self.served_work.add(work.min(4.0 * COSTLY));
        self.served.add(1.0);
    }

    pub fn note_return(&mut self) {
        self.returned.add(1.0);
    }

    pub fn is_doubted(&self) -> bool {
        self.is_hollow || self.doubted_since.is_some()
    }

    /// The workers that it would keep busy if all were served.
    pub fn workers(&self) -> f64 {
        self.surge.per_second
    }

    /// The share of those served that came back.
    pub fn returns(&self) -> f64 {
        // A site that is overrun serves few, which must not hide that none return.
        let served = self.served.per_second.max(0.1 * self.members.per_second);
        (self.returned.per_second / served.max(f64::EPSILON)).min(1.0)
    }

    /// Whether a hollow group's swarm has moved here, as when its URLs turn out to cost less or more.
    fn takes_over(&self, other: &Self) -> bool {
        let (usual, lately) = (self.requests.0.per_second, self.requests.1.per_second);
        let least = (0.15 * other.requests.0.per_second).max(MIN_MOVED);
        let is_leaving = other.requests.1.per_second < other.requests.0.per_second;
        other.is_hollow && is_leaving && lately > 3.0 * usual && lately - usual > least
    }

    fn tick(&mut self, index: usize, site: &Conditions, elapsed: f64, now: f64) {
        self.surge.tick(elapsed, SURGE_WINDOW);
        self.requests.1.tick(elapsed, SURGE_WINDOW);
        for average in [
            &mut self.work,
            &mut self.requests.0,
            &mut self.members,
            &mut self.served,
            &mut self.served_work,
            &mut self.returned,
        ] {
            average.tick(elapsed, WINDOW);
        }
        let (work, surge) = (self.work.per_second, self.surge.per_second);
        let is_many = self.members.per_second * WINDOW >= MIN_MEMBERS;
        self.is_heavy = is_many && (work > site.heavy || surge > 4.0 * site.heavy);
        let (class, kind_and_level) = (index % (CLASSES.len() + 1), index / (CLASSES.len() + 1));
        let is_page_load = kind_and_level / 3 == Kind::PageLoad as usize;
        // Those who load parts act as people, so only their number can tell against them.
        let loads_parts = kind_and_level % 3 == Level::LoadedParts as usize;
        if loads_parts && !is_page_load {
            return;
        }
        let proves_costly =
            class > 0 && self.served_work.per_second > 1.5 * COSTLY * self.served.per_second;
        let is_costly = class > 2 || proves_costly || (site.is_blind && is_page_load);
        let overruns = site.capacity.is_some_and(|capacity| {
            is_many && surge > 1.5 * capacity + 1.0 && (work > capacity || surge > 3.0 * capacity)
        });
        let is_doubted = self.is_heavy && is_costly && !loads_parts && self.returns() < MIN_RETURNS;
        self.doubted_since = is_doubted.then(|| self.doubted_since.unwrap_or(now));
        let was_served = self.served.per_second * WINDOW >= 4.0;
        let cannot_wait = site.capacity.is_some() || (surge > site.sudden && was_served);
        if overruns
            || self.doubted_since.is_some_and(|since| cannot_wait || now - since > WATCH_SECONDS)
        {
            self.is_hollow = true;
        }
        // Once it is held back, those served are people, so it is judged by all who ask.
        let is_quiet = surge < site.heavy / 2.0
            || (!overruns
                && self.returned.per_second > 2.0 * MIN_RETURNS * self.members.per_second);
        self.quiet_since = is_quiet.then(|| self.quiet_since.unwrap_or(now - elapsed));
        if self
            .quiet_since
            .is_some_and(|since| now - since > CLEAR_SECONDS / if class > 2 { 1.0 } else { 4.0 })
        {
            self.is_hollow = false;
        }
    }
}

impl Default for Groups {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Group::default()))
    }
}

impl Groups {
    pub fn get(&mut self, id: GroupId) -> &mut Group {
        &mut self.0[id.index()]
    }

    pub fn tick(&mut self, site: &Conditions, elapsed: f64, now: f64) {
        for (index, group) in self.0.iter_mut().enumerate() {
            group.tick(index, site, elapsed, now);
        }
        for classes in self.0.chunks_mut(CLASSES.len() + 1) {
            let has_swarm = classes
                .iter()
                .any(|group| group.is_hollow && group.is_heavy && group.quiet_since.is_none());
            for class in 1..classes.len() {
                let mut beside = classes[class - 1..].iter().step_by(2).take(2);
                let is_new = beside.any(|other| classes[class].takes_over(other));
                let group = &mut classes[class];
                // It may well move back, but cheap pages are most people's.
                group.has_taken_over = is_new || (group.has_taken_over && has_swarm && class > 1);
                if group.has_taken_over {
                    group.is_hollow = true;
                }
            }
        }
    }

    pub fn hollow(&self) -> impl Iterator<Item = &Group> {
        self.0.iter().filter(|group| group.is_hollow)
    }
}
