//! `crawlgate replay`

mod addresses;
mod changes;
mod formats;
mod input;
mod lines;
mod record;
mod trials;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;

use self::addresses::Doubts;
use self::formats::Template;
use self::input::{Logs, Records, Unreadable};
use self::record::Record;
use self::trials::Answers;
use super::report::{LogFacts, Output, Report};
use super::{CommandResult, PolicyFiles};
use crate::config::{LoadOptions, Root};
use crate::engine::decide::shield::Sight;
use crate::engine::decide::{Reason, Verdict};
use crate::engine::policy::{RobotsSource, Site};
use crate::engine::shield::Answer;
use crate::engine::time::Moment;
use crate::events::printable;
use crate::gate::{DecisionContext, Gate, Place};
use crate::history::{Summary, Topic};
use crate::sources::robots::Origin;
use crate::state::State;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
    /// Also show whose treatment differs from this older configuration's
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// The site's host name, for logs that do not record one
    #[arg(long)]
    host: Option<String>,
    /// The logs' format, as in nginx's log_format [default: told from each line]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<Template>,
    /// Fetch robots.txt and range lists, and ask DNS [default: no network at all]
    #[arg(long)]
    online: bool,
    #[command(flatten)]
    output: Output,
    /// Access logs, plain or compressed; - is standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
}

/// A policy with counters of its own.
struct DryRun {
    gate: Gate,
    state: State,
    origin: Option<Arc<Origin>>,
}

impl DryRun {
    fn new(load_options: LoadOptions, online: bool) -> Result<Self, crate::config::Error> {
        let gate = Gate::load(LoadOptions { isolated: !online, ..load_options })?;
        let origin = super::upstream_origin(&gate.config()).filter(|_| online);
        Ok(Self { gate, state: State::new(), origin })
    }

    async fn judge(
        &self,
        record: &Record,
        now: Moment,
        has_shield: bool,
    ) -> (Verdict, Option<Place>) {
        let mut context = DecisionContext {
            origin: self.origin.as_ref(),
            dry_run: Some(&self.state),
            at: Some(now),
            sight: has_shield.then_some(Sight::Log(record.site_time)),
            was_posing: record.posing,
            ..DecisionContext::default()
        };
        let (mut verdict, mut pending) = self.gate.judge(record.request(), &mut context).await;
        let page = pending.page.filter(|_| record.was_page());
        if let Some(ruling) = page.and_then(|page| page.note_page(&self.state, now)) {
            verdict.overrule(ruling);
        }
        if let Some(place) = &mut pending.place {
            place.finish(if record.was_page() { Answer::Page } else { Answer::Content }, None, now);
        }
        (verdict, pending.place)
    }
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    options.output.check()?;
    let load_options = options.policy.load_options();
    let new = DryRun::new(load_options.clone(), options.online)?;
    let older = |file| LoadOptions { root: Root::File(file), ..load_options };
    let old =
        options.against.clone().map(|it| DryRun::new(older(it), options.online)).transpose()?;
    let mut logs = Logs::open(&options.logs, options.log_format.as_ref())?;
    let (mut summary, mut doubts) = (Summary::new(15), Doubts::default());
    let (mut facts, mut now) =
        (LogFacts { compares: old.is_some(), ..LogFacts::default() }, Moment::default());
    let mut replay = async |records: Records| {
        for dry_run in old.iter().chain([&new]) {
            dry_run.gate.await_address_lists().await;
        }
        let (mut records, mut answers) = (records.peekable(), Answers::new());
        while let Some(mut record) = records.next() {
            if record.host.is_empty() {
                record.host = options.host.clone().unwrap_or_default();
            }
            // One line with a wrong date must not stop the clock for all after it.
            if let Some(next) = records.peek()
                && next.time.seconds() + 86_400 < record.time.seconds()
            {
                record.time = next.time;
            }
            // The clock never runs backwards.
            facts.out_of_order += u64::from(record.time.seconds() + 1 < now.seconds());
            now = now.max(record.time);
            let (verdict, place) = new.judge(&record, now, true).await;
            let seen = record.observation(&verdict, place.as_ref());
            // Whom the shield picks is partly chance, and so no change.
            if let Some(old) = &old
                && !matches!(verdict.ruling.reason, Reason::Shield(_))
                && let Some([before, after]) =
                    changes::between(&old.judge(&record, now, false).await.0, &verdict)
            {
                summary.totals.count(&seen, Topic::Changes, (seen.name(), before, after));
            }
            doubts.add(&record, verdict.client());
            facts.uncertain += u64::from(verdict.uncertain);
            summary.add(&seen, now.seconds());
            if let Some(place) = place {
                answers.note(&record, verdict.client(), place, now);
            }
        }
    };
    let runtime = super::runtime()?;
    logs.read(|records| runtime.block_on(replay(records)))?;
    let (mut notes, unreadable) =
        (Vec::from_iter(logs.gaps().chain(doubts.notes())), logs.unreadable);
    if summary.totals.is_empty() {
        return Err(printable(&unreadable.explain_empty_result()).into());
    }

    let config = new.gate.config();
    let is_fetched = |site: &Site| !matches!(site.robots, RobotsSource::Fixed { .. });
    let lacks_robots = !options.online && config.policy.sites.serving().any(is_fetched);
    let caveats = [
        lacks_robots.then(|| "No robots.txt was applied. Name one with --robots, or fetch it with --online.".to_owned()),
        (!options.online).then(|| "Names were checked only against range lists in local files; --online also fetches lists and asks DNS.".to_owned()),
        (facts.out_of_order > 0).then(|| format!("{} lines were out of order and judged at the latest time seen, which can overstate limits.", HumanCount(facts.out_of_order))),
        (facts.uncertain > 0).then(|| format!("For {} requests a rule depends on a header, cookie or host that the log does not record. Conditions on those skip the rule, and challenges assume no pass.", HumanCount(facts.uncertain))),
        unreadable.lacks_agents().then(|| format!("Some lines have no User-Agent field; {}.", Unreadable::USER_AGENT_HELP)),
    ];
    (facts.unreadable, facts.unreadable_examples) =
        (unreadable.by_cause.values().sum(), unreadable.examples);
    summary.finish();
    notes.extend(caveats.into_iter().flatten());
    options.output.write(&Report::new(summary, Some(facts), notes, &config), out)
}
