//! Which notification is due. Alarms are rationed, and one that ends while it waits is never sent.
//! The end of one that was sent is not rationed, so that the owner's last word is never a stale alarm.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::engine::time::Moment;
use crate::events::printable;

const HOUR: Duration = Duration::from_secs(3600);
/// Each may be followed by its end, which makes a handful of messages.
const ALARMS_PER_HOUR: usize = 3;
/// So that a siege that comes and goes leaves room for the news that the site is down.
const ALARMS_PER_TROUBLE: usize = 2;
/// The pause before a retry grows from this to an hour, and four retries take three minutes.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_GROWTH: u32 = 4;
/// For an alarm. Its end is tried until it arrives.
const MAX_TRIES: u32 = 5;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the layer has no certificates"))]
pub enum Trouble {
    Down,
    Siege,
    Expiry,
    Certificate,
}

/// A trouble, and the upstream or name that has it. The configuration bounds them.
type Topic = (Trouble, String);

#[derive(Default)]
pub struct Outbox {
    news: BTreeMap<Topic, News>,
    /// When each of the last hour's alarms was first tried.
    alarms: Vec<(Moment, Trouble)>,
}

/// The latest on a topic.
#[derive(Default)]
struct News {
    is_alarm: bool,
    text: String,
    /// Whether the owner may have an alarm, and not its end. A post that fails may have arrived.
    is_owner_alarmed: bool,
    is_delivered: bool,
    tries: u32,
    next_try: Moment,
}

pub struct Message {
    pub event: &'static str,
    pub text: String,
    topic: Topic,
    is_alarm: bool,
}

impl Outbox {
    pub fn begin(&mut self, trouble: Trouble, subject: &str, text: &str) {
        self.news.entry((trouble, subject.to_owned())).or_default().change(true, text);
    }

    pub fn end(&mut self, trouble: Trouble, subject: &str, text: &str) {
        if let Some(news) = self.news.get_mut(&(trouble, subject.to_owned())) {
            news.change(false, text);
        }
    }

    /// The message to try now. It comes again later unless it is `delivered`.
    pub fn take(&mut self, now: Moment) -> Option<Message> {
        self.alarms.retain(|(sent, _)| now < sent.plus(HOUR));
        self.news.retain(|_, news| news.is_alarm || news.is_owner_alarmed);
        let has_room = |trouble: Trouble| {
            let alike = self.alarms.iter().filter(|(_, sent)| *sent == trouble).count();
            self.alarms.len() < ALARMS_PER_HOUR && alike < ALARMS_PER_TROUBLE
        };
        let (topic, news) = self.news.iter_mut().find(|((trouble, _), news)| {
            let may_try = if news.tries == 0 { has_room(*trouble) } else { news.tries < MAX_TRIES };
            !news.is_delivered && news.next_try <= now && (may_try || !news.is_alarm)
        })?;
        if news.is_alarm && news.tries == 0 {
            self.alarms.push((now, topic.0));
        }
        let pause = FIRST_PAUSE.saturating_mul(PAUSE_GROWTH.saturating_pow(news.tries));
        (news.tries, news.next_try) = (news.tries + 1, now.plus(pause.min(HOUR)));
        news.is_owner_alarmed = true;
        let [alarm, end] = match topic.0 {
            Trouble::Down => ["site_down", "site_back"],
            Trouble::Siege => ["siege_began", "siege_ended"],
            Trouble::Expiry => ["certificate_expiring", "certificate_renewed"],
            Trouble::Certificate => ["certificate_failed", "certificate_renewed"],
        };
        let event = if news.is_alarm { alarm } else { end };
        Some(Message {
            event,
            text: news.text.clone(),
            topic: topic.clone(),
            is_alarm: news.is_alarm,
        })
    }

    pub fn delivered(&mut self, message: &Message) {
        if let Some(news) = self.news.get_mut(&message.topic) {
            news.is_owner_alarmed = message.is_alarm;
            news.is_delivered = news.is_alarm == message.is_alarm;
        }
    }
}

impl News {
    fn change(&mut self, is_alarm: bool, text: &str) {
        if self.is_alarm != is_alarm {
            *self = Self { is_alarm, is_owner_alarmed: self.is_owner_alarmed, ..Self::default() };
        }
        self.text = format!("crawlgate: {}", printable(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(outbox: &mut Outbox, second: u64) -> Option<&'static str> {
        let message = outbox.take(Moment::from_seconds(second))?;
        outbox.delivered(&message);
        Some(message.event)
    }

    #[test]
    fn a_flapping_siege_makes_few_messages_ends_on_the_truth_and_leaves_room_for_an_outage() {
        let (mut outbox, mut sent) = (Outbox::default(), Vec::new());
        for second in 0..1000 {
            let change = if second % 2 == 0 { Outbox::begin } else { Outbox::end };
            change(&mut outbox, Trouble::Siege, "a", "");
            sent.extend(send(&mut outbox, second));
        }
        assert_eq!(sent, ["siege_began", "siege_ended"].repeat(2));
        for trouble in [Trouble::Siege, Trouble::Down] {
            outbox.begin(trouble, "a", "");
        }
        assert_eq!([1000, 3599].map(|at| send(&mut outbox, at)), [Some("site_down"), None]);
        outbox.end(Trouble::Down, "a", "");
        let later = [3599, 3600, 9000].map(|at| send(&mut outbox, at));
        assert_eq!(later, [Some("site_back"), Some("siege_began"), None]);
    }

    #[test]
    fn an_alarm_is_tried_a_few_times_and_its_end_until_it_arrives() {
        let mut outbox = Outbox::default();
        let tries = |outbox: &mut Outbox, seconds: std::ops::Range<u64>| {
            seconds.filter_map(|second| outbox.take(Moment::from_seconds(second))).count()
        };
        outbox.begin(Trouble::Down, "a", "");
        assert_eq!(tries(&mut outbox, 0..10_000), 5);
        outbox.end(Trouble::Down, "a", "");
        assert_eq!(tries(&mut outbox, 10_000..20_000), 9);
        assert_eq!([30_000, 40_000].map(|at| send(&mut outbox, at)), [Some("site_back"), None]);
    }
}
