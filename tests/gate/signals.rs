//! `Content-Signal` and `Content-Usage`.

use crate::support::*;

const ASSISTANT: &str = "Mozilla/5.0 (compatible; ChatGPT-User/1.0; +https://openai.com/bot)";

#[tokio::test]
async fn a_signal_refuses_the_class_whose_purpose_it_names() {
    for (lines, path, refused) in [
        ("Content-Signal: search=no, ai-train=no", "/a", &[GPTBOT][..]),
        ("content-signal: AI-Input = No,use=reference", "/a", &[ASSISTANT]),
        ("Content-Signal: /a ai-train=no, ai-input=no", "/%61", &[GPTBOT, ASSISTANT]),
        ("Content-Signal: /a ai-train=no", "/b", &[]),
        ("Content-Usage: train-ai=n\nContent-Usage: /open/ train-ai=y", "/open/a", &[]),
        ("Content-Usage: train-ai=n\nContent-Usage: /open/ train-ai=y", "/open/../a", &[GPTBOT]),
        ("Content-Usage: train-ai=y\nContent-Usage: train-ai=n", "/", &[GPTBOT]),
        ("Content-Usage: train-ai=n, train-ai=y", "/", &[]),
        ("Content-Usage: train-ai=y, train-ai=n", "/", &[GPTBOT]),
        ("Content-Signal: ai-train=no\nUser-agent: GPTBot\nAllow: /", "/", &[]),
        ("Content-Signal: ai-train=yes\nUser-agent: GPTBot\nDisallow: /", "/", &[GPTBOT]),
        ("Content-Signal: ai-train=no", "/robots.txt", &[]),
    ] {
        let app = gated("", &format!("User-agent: *\n{lines}"));
        for agent in [GPTBOT, ASSISTANT, GOOGLEBOT, BINGBOT, CHROME, CURL] {
            let status = if refused.contains(&agent) { 403 } else { 200 };
            assert_eq!(get(agent, path).to(&app).await.status, status, "{lines} {agent}");
        }
    }
}

#[test]
fn check_lints_signals() {
    let robots = "Content-Signal: ai-train=no\nUser-agent: *\nContent-Signal: ai-trian=no\n\
                  Content-Usage: train-ai=never\nContent-Signal: no\nContent-Signal: search=no\n\
                  Content-Signal: search=yes, ai-train=no, use=reference\nContent-Usage: /a train-ai=y";
    let out = Folder::with(&[("r.txt", robots)]).crawlgate(&["check", "--robots", "r.txt"]).out;
    let notes = [
        "line 1: no User-agent",
        "line 3: `ai-trian` is ignored; did you mean `ai-train`?",
        "line 4: `train-ai=never` has no effect",
        "line 5: `no` has no effect",
        "line 6: `search=no` is not enforced",
        "5 warnings",
    ];
    assert_has(&out, &notes);
}
