//! Every node at a glance: a chart for each of a few key figures, with a dot for each node.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::compare::CaseVerdict;
use crate::compare::fleet::{Fleet, FleetMode, NodeCaseResult, NodeResult, Scope};
use crate::model::{CaseInfo, Machine, Nanos, count, grouped, listed, natural_order};
use crate::report::figures;
use crate::report::html::chart::{Axis, Chart, Mark, Panel, Role, Scale, Shape};
use crate::report::html::document::{Anchor, Block, Section};
use crate::report::layout::{self, Way};

const MOST_CHARTS: usize = 4;
/// Of the charts, at most this many show a finding's figure.
const MOST_OF_FINDINGS: usize = 3;
/// A chart names this many of its slow nodes.
const MOST_LABELS: usize = 3;
/// An axis has room for this many characters of a node's name.
const LONGEST_LABEL: usize = 16;

type Peers<'a> = (Scope, &'a str);

fn peers(node: &NodeResult) -> Peers<'_> {
    (node.scope, &node.hardware)
}

/// The same work over all the like links or GPUs of a node.
struct Class<'a> {
    /// The id without its ends and its size.
    name: String,
    info: &'a CaseInfo,
    /// The scope and the hardware of the nodes that it is on.
    peers: Peers<'a>,
    /// Whether the same work goes in other ways too, as in a table with rows for CPUs.
    has_other_ways: bool,
    /// The position of each node that measured it, and its slowest figure.
    slowest: Vec<(usize, &'a NodeCaseResult)>,
    has_several_cases: bool,
}

pub struct Picture<'a> {
    fleet: &'a Fleet,
    charted: Vec<Class<'a>>,
    classes: usize,
}

impl<'a> Picture<'a> {
    /// Charts the figures of the worst findings, then one for each hardware that has no chart yet, and then
    /// the largest size of each kind of work.
    pub fn of(fleet: &'a Fleet) -> Self {
        let (classes, class_of) = classes(fleet);
        let slow = fleet.findings().filter(|(_, finding)| finding.standard.is_some());
        let of_findings =
            slow.filter_map(|(node, it)| class_of.get(&(Arc::as_ptr(&it.cases.first()?.info), peers(node))));
        let of_findings = grouped(of_findings.map(|&class| (class, ()))).into_iter().map(|(class, _)| class);
        let mut others: Vec<_> = (0..classes.len()).collect();
        others.sort_by_key(|&class| {
            let Class { info, slowest, .. } = &classes[class];
            let has_a_limit = slowest.iter().any(|(_, figure)| figure.limit.is_some());
            (
                !has_a_limit,
                info.is_brief(),
                Reverse(slowest.len()),
                Reverse(info.work.bytes.and(info.axes.size)),
            )
        });
        let mut kinds = HashSet::new();
        let mut chosen: Vec<_> = of_findings.take(MOST_OF_FINDINGS).collect();
        let kind = |class: &Class<'a>| (layout::kind_of_work(class.info), Way::of(class.info), class.peers);
        kinds.extend(chosen.iter().map(|&class| kind(&classes[class])));
        others.retain(|&class| kinds.insert(kind(&classes[class])));
        let mut with_a_chart: HashSet<_> = chosen.iter().map(|&class| classes[class].peers).collect();
        chosen.extend(others.extract_if(.., |class| with_a_chart.insert(classes[*class].peers)));
        chosen.extend(others);
        let all = classes.len();
        let mut classes: Vec<_> = classes.into_iter().map(Some).collect();
        let charted = chosen.into_iter().filter_map(|class| classes[class].take());
        Self {
            fleet,
            charted: charted.filter(|it| !it.slowest.is_empty()).take(MOST_CHARTS).collect(),
            classes: all,
        }
    }

    /// Whether a chart has this figure of the node at `position`.
    pub fn shows(&self, position: usize, figure: &NodeCaseResult) -> bool {
        self.charted.iter().any(|class| {
            let place = class.slowest.binary_search_by_key(&position, |&(node, _)| node);
            place.is_ok_and(|place| std::ptr::eq(class.slowest[place].1, figure))
        })
    }

    pub fn section(&self) -> Section {
        let mut order: Vec<_> =
            (0..self.fleet.nodes.len()).filter(|&it| self.fleet.nodes[it].scope != Scope::Fleet).collect();
        order.sort_by_cached_key(|&node| natural_order(&self.fleet.nodes[node].name));
        let charts: Vec<_> =
            self.charted.iter().map(|class| Block::Chart(self.chart(class, &order))).collect();
        let rest = match self.classes - charts.len() {
            0 => String::new(),
            _ => format!(
                " The charts show {} of {}; the entries under Each node have the others.",
                charts.len(),
                count(self.classes, "kind") + " of figure"
            ),
        };
        let is_of_other_hardware = |node: &&NodeResult| {
            node.scope == Scope::Node
                && !node.hardware.is_empty()
                && self.charted.iter().all(|class| class.peers.1 != node.hardware)
        };
        let uncharted = names(self.fleet.nodes.iter().filter(is_of_other_hardware), "node")
            .map_or(String::new(), |names| format!(" No chart has the hardware of {names}."));
        let caption = Block::caption(format!("Each dot leads to its own figures.{rest}{uncharted}"));
        Section::new(
            "picture",
            "All nodes",
            (!charts.is_empty()).then_some([Block::Columns(charts), caption]).into_iter().flatten(),
        )
    }

    /// `order` has the positions of all nodes and jobs, by name.
    fn chart(&self, class: &Class, order: &[usize]) -> Chart {
        let (scope, hardware) = class.peers;
        let is_alike =
            |node: &NodeResult| node.scope == scope && ["", hardware].contains(&node.hardware.as_str());
        let has_other_hardware =
            order.iter().any(|&it| !["", hardware].contains(&self.fleet.nodes[it].hardware.as_str()));
        let order: Vec<_> = order.iter().copied().filter(|&node| is_alike(&self.fleet.nodes[node])).collect();
        let noun = if scope == Scope::Group { "job" } else { "node" };
        let (fleet, places) = (self.fleet, order.iter().zip(0..).map(|(&node, x)| (node, f64::from(x))));
        let places: HashMap<_, _> = places.collect();
        let mut times: Vec<_> = class.slowest.iter().filter_map(|(_, figure)| figure.time).collect();
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        let median = Nanos(times[(times.len() - 1) / 2].0.midpoint(times[times.len() / 2].0));
        let scale = Scale::quoted(class.info, median);
        let height = |time: Nanos| scale.value(class.info, time);
        let radius = match order.len() {
            ..=40 => 4,
            41..=200 => 3,
            _ => 2,
        };
        let dots = |is_chosen: fn(CaseVerdict) -> bool| -> Vec<_> {
            let chosen = class.slowest.iter().filter(|(_, figure)| is_chosen(figure.verdict));
            let dot = |&(node, figure): &(usize, &NodeCaseResult)| {
                let tooltip =
                    format!("{}: {}", fleet.nodes[node].name, figures::quoted(&figure.info, figure.time?));
                Some(((places[&node], height(figure.time?)), tooltip, Anchor::Node(node)))
            };
            chosen.filter_map(dot).collect()
        };
        let (slow, others) = (dots(CaseVerdict::fails_gate), dots(|verdict| !verdict.fails_gate()));
        let before = class.slowest.iter().filter(|_| fleet.question == FleetMode::Upgrade);
        let before: Vec<_> = before.filter_map(|(node, it)| Some((places[node], height(it.base?)))).collect();
        let limits =
            class.slowest.iter().filter_map(|(_, it)| Some((it.limit?, it.limit?.most_time(&it.info)?)));
        let (bound, limit) = limits.min_by(|a, b| a.1.0.total_cmp(&b.1.0)).unzip();

        let heights =
            times.iter().chain(&limit).map(|&time| height(time)).chain(before.iter().map(|(_, y)| *y));
        let y = scale.upright(Axis::linear(heights.chain([0.95, 1.05].map(|share| share * height(median)))));
        let named =
            class.slowest.iter().filter(|(_, it)| it.verdict.fails_gate() && slow.len() <= MOST_LABELS);
        let label = |&(node, figure): &(usize, &NodeCaseResult)| {
            let at = (places[&node], height(figure.time?));
            Some(Mark::new(Role::Slower, Shape::Label(at, short(&fleet.nodes[node]))))
        };
        let labels: Vec<_> = named.filter_map(label).collect();
        let name = if before.is_empty() { noun } else { "after" };
        let mut marks = vec![
            Mark::named(Role::Base, Shape::Dots(before), "before"),
            Mark::named(Role::Head, Shape::LinkedDots(radius, others), name),
            Mark::named(Role::Slower, Shape::LinkedDots(radius.max(3), slow), "slower"),
            Mark::named(
                Role::Reference,
                Shape::Level(height(median)),
                format!("median, {}", figures::quoted(class.info, median)),
            ),
        ];
        let limit = bound.zip(limit).map(|(bound, time)| {
            Mark::named(Role::Limit, Shape::Level(height(time)), format!("limit, {bound}"))
        });
        marks.extend(limit.into_iter().chain(labels));

        let ticks = order.iter().map(|node| (places[node], short(&fleet.nodes[*node]))).collect();
        let x = Axis::labelled(places.values().copied(), ticks);
        let size = class.info.axes.size.map_or(String::new(), |size| format!(", {}", size.rounded()));
        let way = Way::of(class.info)
            .filter(|_| class.has_other_ways)
            .map(|way| way.qualifier(class.info, fleet.titles));
        let mut caption = format!("{}{}{size}", fleet.titles.series(&class.name), way.unwrap_or_default());
        caption.extend(has_other_hardware.then(|| format!(", on {hardware}")));
        caption.extend(class.has_several_cases.then(|| format!(": each {noun}'s slowest")));
        let is_absent = |node: &&usize| class.slowest.binary_search_by_key(*node, |&(it, _)| it).is_err();
        let absent = names(order.iter().filter(is_absent).map(|&node| &fleet.nodes[node]), noun);
        caption.extend(absent.map(|names| format!(" (no figure from {names})")));
        let panel = Panel { height: 140, title: scale.title(), y, marks };
        Chart::new(caption, (x, &format!("{noun}s, by name")), &[panel])
    }
}

/// The names of a few nodes, or the number of many.
fn names<'a>(nodes: impl Iterator<Item = &'a NodeResult>, noun: &str) -> Option<String> {
    match &nodes.map(|node| node.name.as_str()).collect::<Vec<_>>()[..] {
        [] => None,
        few if few.len() <= MOST_LABELS => Some(listed(few.iter().copied())),
        many => Some(count(many.len(), noun)),
    }
}

/// The end of a long name, which is where the hosts of a fleet differ.
fn short(node: &NodeResult) -> String {
    let name = Machine::short_name(&node.name);
    match name.chars().count().checked_sub(LONGEST_LABEL) {
        Some(excess @ 1..) => ['…'].into_iter().chain(name.chars().skip(excess + 1)).collect(),
        _ => name,
    }
}

/// The classes, and each case's position among them.
fn classes(fleet: &Fleet) -> (Vec<Class<'_>>, HashMap<(*const CaseInfo, Peers<'_>), usize>) {
    let (mut classes, mut of_case, mut of_key) = (Vec::<Class>::new(), HashMap::new(), HashMap::new());
    for (position, node) in fleet.nodes.iter().enumerate().filter(|(_, node)| node.scope != Scope::Fleet) {
        for figure in node.figures.iter().filter(|figure| figure.time.is_some()) {
            let info = &*figure.info;
            let class = *of_case.entry((std::ptr::from_ref(info), peers(node))).or_insert_with(|| {
                let name = layout::without_ends(info.series());
                let key = (
                    name.clone(),
                    info.axes.size,
                    Way::of(info),
                    info.facts.get(CaseInfo::LINK),
                    peers(node),
                );
                *of_key.entry(key).or_insert_with(|| {
                    let (peers, slowest) = (peers(node), Vec::new());
                    classes.push(Class {
                        name,
                        info,
                        peers,
                        has_other_ways: false,
                        slowest,
                        has_several_cases: false,
                    });
                    classes.len() - 1
                })
            });
            let class = &mut classes[class];
            match class.slowest.last_mut().filter(|(last, _)| *last == position) {
                Some((_, slowest)) => {
                    class.has_several_cases = true;
                    let rank = |it: &NodeCaseResult| (it.verdict.fails_gate(), it.time);
                    *slowest = if rank(figure) > rank(slowest) { figure } else { slowest };
                }
                None => class.slowest.push((position, figure)),
            }
        }
    }
    let mut ways = HashMap::<_, HashSet<_>>::new();
    for class in &classes {
        ways.entry(class.name.clone()).or_default().insert(Way::of(class.info));
    }
    classes.iter_mut().for_each(|class| class.has_other_ways = ways[&class.name].len() > 1);
    (classes, of_case)
}
