//! `crawlgate check`

use std::collections::HashMap;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::{CommandResult, PolicyFiles, probe};
use crate::config::settings::FrontProxy;
use crate::config::{Config, LoadOptions};
use crate::engine::policy::{Action, RobotsSource, ShieldMode, Site};
use crate::engine::robots::Robots;
use crate::events::printable;

const BLIND_SHIELD: &str = "forward-auth sees no responses, so it learns no costs, notices no strain \
    and queues nothing; it takes what robots.txt disallows for costly, and goes by rates and returns";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
    /// Contact only servers that the configuration names
    #[arg(long)]
    offline: bool,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let config =
        LoadOptions { offline: options.offline, ..options.policy.load_options() }.load().0?;
    writeln!(out, "# Rules in force, in order\n\n{}", config.rules)?;
    // One for all sites, since connections to an upstream outlast a fetch.
    let runtime = super::runtime()?;
    let mut warnings = config.warnings.len();
    for warning in &config.warnings {
        writeln!(out, "warning: {warning}")?;
    }
    // Many sites often share one file.
    let mut linted = HashMap::new();
    for site in config.policy.sites.serving() {
        if !site.name.is_empty() {
            writeln!(out, "site: {}", site.name)?;
        }
        if let Some((_, front)) = config.settings.forward_auth {
            for gap in beyond_forward_auth(&config, site, front) {
                warnings += 1;
                writeln!(out, "warning: forward-auth cannot apply {gap}")?;
            }
            if site.shield.mode != ShieldMode::Off {
                writeln!(out, "shield: {BLIND_SHIELD}")?;
            }
        }
        if let Some(app) = &site.app {
            writeln!(out, "app: {}, with {} costly routes", app.name, app.routes.costly.len())?;
        } else if options.policy.robots.is_none()
            && let Some(name) = runtime.block_on(probe::app(&config, site))
        {
            let advice = format!("set app = \"{name}\" to guard its costly routes");
            writeln!(out, "app: this looks like {name}; {advice}")?;
        }
        let written = match runtime.block_on(probe::robots(&config, site)) {
            Ok(written) => written,
            Err(error) => {
                let error = printable(&error);
                writeln!(out, "robots.txt: not linted, since {error}; name a copy with --robots")?;
                continue;
            }
        };
        let (notes, rules) = linted.entry(written).or_insert_with_key(|written| {
            let robots = Robots::parse(written.clone());
            (robots.lint(&config.policy.catalogue), robots.rule_count())
        });
        let source = site.robots.to_string();
        let name = if matches!(site.robots, RobotsSource::Site) { "robots.txt" } else { &source };
        for note in notes {
            warnings += 1;
            writeln!(out, "warning: {name}: {}", printable(&note.to_string()))?;
        }
        writeln!(out, "robots.txt: {rules} rules, from {source}")?;
    }
    writeln!(out, "configuration: {}", options.policy.file.describe())?;
    writeln!(out, "valid, with {warnings} warning{}", if warnings == 1 { "" } else { "s" })?;
    Ok(ExitCode::SUCCESS)
}

/// What needs the site's response, or a 2xx of the gate's own, which forward-auth does not have.
fn beyond_forward_auth(config: &Config, site: &Site, front: FrontProxy) -> Vec<String> {
    let mut gaps = Vec::new();
    for rule in site.rules() {
        let action = rule.action.filter(|action| *action != Action::Allow);
        let parts = [
            rule.emails.map(|_| "`emails`; addresses stay"),
            rule.robots_tag.as_ref().map(|_| "`robots_tag` to the site's responses"),
            action.and_then(|action| match action {
                Action::Route | Action::Markdown => Some("its action; the site answers as usual"),
                _ if front != FrontProxy::Nginx
                    && (action == Action::Decoy
                        || rule.params.status.is_some_and(|status| status.is_success())) =>
                {
                    Some("its status; the content is sent with 403")
                }
                _ => None,
            }),
        ];
        gaps.extend(parts.into_iter().flatten().map(|part| format!("rule {}: {part}", rule.name)));
    }
    let apps_sessions = site.app.as_ref().and_then(|app| app.sessions.as_ref());
    let is_own = |sessions| apps_sessions.is_none_or(|apps| !Arc::ptr_eq(apps, sessions));
    let is_amended = matches!(site.robots, RobotsSource::Url(_)) && !site.amendments.is_empty();
    let settings = [
        (site.shield.concurrency.is_some(), "[shield] concurrency"),
        (site.shield.sessions.as_ref().is_some_and(is_own), "[shield] sessions"),
        (is_amended, "its additions to a robots.txt from [robots] url; set `file` instead"),
        (site.page_rules, "[robots] meta"),
        (config.policy.trap.is_some(), "the link of [trap]; add it to your pages yourself"),
    ];
    gaps.extend(settings.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    gaps
}
