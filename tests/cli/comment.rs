//! `comment`, against a local server.

use std::time::Duration;

use crate::support::forge::{Forge, Mishap, TOKEN};
use crate::support::{Site, sweep, wait_until};

/// Runs `test` with each service's job, on a server of its own.
fn on_both(test: impl Fn(&Site, &Forge, &str)) {
    for service in 0..2 {
        let (site, forge) = (Site::new(), Forge::start());
        site.write("result.md", "first");
        test(&site, &forge, &format!("{} hiplab comment --file result.md", forge.jobs()[service]));
    }
}

#[test]
fn only_its_own_comment_is_updated_among_250() {
    on_both(|site, forge, comment| {
        let others = vec![(false, "<!-- hiplab: main -->\nan imitation".to_owned()); 250];
        forge.state().comments = others.clone();
        site.run(comment).assert_exit_code(0).assert_output_contains("commented on request 7");
        site.write("result.md", "second @everyone\n/merge\n".repeat(5000));
        site.run(&format!("GITHUB_STEP_SUMMARY=summary {comment}"))
            .assert_exit_code(0)
            .assert_output_contains("updated");
        let comments = forge.state().comments.clone();
        assert_eq!((comments.len(), &comments[..250]), (251, &others[..]));
        assert!(
            comments[250].1.contains("second")
                && !comments[250].1.contains('@')
                && !comments[250].1.contains("\n/")
        );
        assert_eq!(site.read("summary"), comments[250].1);
    });
}

#[test]
fn a_read_only_token_gets_advice_and_fails_nothing() {
    on_both(|site, forge, comment| {
        forge.state().mishaps = [Mishap::Refuse(403, "")].into();
        site.run(comment)
            .assert_exit_code(0)
            .assert_output_contains("no comment was posted")
            .assert_output_contains("The token")
            .assert_output_excludes(TOKEN);
    });
}

#[test]
fn a_rejected_comment_is_an_error_and_is_not_sent_again() {
    on_both(|site, forge, comment| {
        forge.state().mishaps = [Mishap::Refuse(422, "")].into();
        site.run(comment).assert_exit_code(2).assert_output_contains("422").assert_output_excludes(TOKEN);
        assert_eq!(forge.state().writes.len(), 1);
    });
}

#[test]
fn passing_trouble_is_waited_out() {
    on_both(|site, forge, comment| {
        forge.state().mishaps = [
            Mishap::Refuse(429, "Retry-After: 2\r\n"),
            Mishap::Refuse(403, "Retry-After: 0\r\n"),
            Mishap::Refuse(500, ""),
        ]
        .into();
        site.run(comment).assert_exit_code(0).assert_output_excludes(TOKEN);
        let state = forge.state();
        assert!(state.writes[1] - state.writes[0] >= Duration::from_secs(2));
        assert_eq!((state.writes.len(), state.comments.len()), (4, 1));
    });
}

#[test]
fn a_rate_limit_that_names_no_time_gets_a_minute() {
    on_both(|site, forge, comment| {
        forge.state().mishaps = [Mishap::Refuse(429, "")].into();
        site.write("log", "");
        let waiting = site.start(&format!("exec env {comment} 2>> log"));
        wait_until("it says how long it waits", || site.read("log").contains("trying again in 60.0s"));
        waiting.kill();
    });
}

#[test]
fn a_stalled_reply_times_out_and_leaves_one_comment() {
    on_both(|site, forge, comment| {
        forge.state().mishaps = [Mishap::Stall].into();
        site.run(&format!("{comment} --timeout 3s")).assert_exit_code(0).assert_output_contains("timed out");
        assert_eq!(forge.state().comments.len(), 1);
    });
}

#[test]
fn it_can_compare_first_and_its_exit_code_is_not_the_verdict() {
    let (site, forge) = (Site::new(), Forge::start());
    sweep("copy").record(&site, "a.json", "");
    sweep("copy").slowed(&[], 1.2).record(&site, "b.json", "");
    site.run(&format!("{} hiplab comment a.json b.json", forge.jobs()[0])).assert_exit_code(0);
    assert!(forge.state().comments[0].1.contains("6 of 6 cases are slower, in 1 finding"));
    site.run("hiplab comment a.json b.json").assert_exit_code(2).assert_output_contains("--dry-run");
}
