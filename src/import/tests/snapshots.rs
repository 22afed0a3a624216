//! The whole import of each sample. `INSTA_UPDATE=always cargo test --lib snapshots` rewrites them.

use jiff::Timestamp;

use super::{SAMPLES, described, directory};
use crate::import::{Hints, Tool, formats, read};
use crate::model::Environment;

#[test]
fn each_sample_gives_its_snapshot() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(directory().join("snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for sample in SAMPLES.iter() {
        let (path, began) = (directory().join(&sample.name), Timestamp::now());
        let named = Hints { names: vec!["broadcast".to_owned()], ..Hints::default() };
        let (refusal, recording) = match read(&path, &Hints::default()) {
            Ok(recording) => (String::new(), recording),
            Err(error) => (format!("without --name: {error:#}\n"), read(&path, &named).unwrap()),
        };
        // A log without a date gets that of its import, to the second.
        let is_dated = recording.time.as_second() < began.as_second() - 1;
        let date = if is_dated { format!("dated {}\n", recording.time) } else { String::new() };
        let text = format!("{refusal}{date}{}", described(&recording));
        insta::assert_snapshot!(&*sample.name, text.replace(path.to_str().unwrap(), &sample.name));
    }
}

#[test]
fn every_tool_has_a_sample() {
    let tool_of = |text| super::import(text).unwrap().environment.system[Environment::IMPORTED_FROM].clone();
    let sampled: Vec<Tool> = SAMPLES.iter().map(|sample| tool_of(&sample.text).parse().unwrap()).collect();
    let text_tools = formats::TEXT.iter().map(|format| format.tool);
    for tool in text_tools.chain(formats::JSON.iter().map(|format| format.tool)) {
        assert!(sampled.contains(&Tool(tool)), "{tool}");
    }
}
