//! Charts, laid out by plotters. This file draws marks on axes, and the others say which marks a chart has.

mod axis;
pub mod runs;
pub mod sizes;
mod svg;

use std::convert::Infallible;

use askama::Template;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub use axis::{Axis, Scale};
use svg::{Backend, Canvas};

use super::document::Anchor;

const WIDTH: u32 = 400;
/// The room below the last panel, for the labels and the title of the horizontal axis.
const FOOT: u32 = 36;
/// Up to this many lines can be told apart.
pub const MOST_LINES: usize = 8;

pub type Point = (f64, f64);

/// What a mark stands for. Each is a class of the style sheet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Base,
    Head,
    Slower,
    Doubtful,
    /// A ceiling, a default or a usual level.
    Reference,
    Limit,
    /// One of up to `MOST_LINES` rivals.
    Rival(usize),
}

impl Role {
    fn class(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Head => "head",
            Self::Slower => "alarm",
            Self::Doubtful => "doubt",
            Self::Reference => "reference",
            Self::Limit => "limit",
            Self::Rival(position) => {
                ["head", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"]
                    [position % MOST_LINES]
            }
        }
    }
}

pub enum Shape {
    Line(Vec<Point>),
    /// A line whose points the script lets a reader step through.
    Timeline(Vec<Point>),
    Dots(Vec<Point>),
    /// Dots of this radius, each with a tooltip and a link.
    LinkedDots(u32, Vec<(Point, String, Anchor)>),
    /// A band from the low to the high value at each x.
    Band(Vec<(f64, [f64; 2])>),
    /// A level across the whole panel.
    Level(f64),
    /// A line from the top to the bottom.
    Upright(f64),
    /// The whole height between two values of x.
    Stretch([f64; 2]),
    /// Values with their intervals.
    Whiskers(Vec<(Point, [f64; 2])>),
    Label(Point, String),
}

/// How a legend draws a shape.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Line,
    Dot,
    Area,
}

pub struct Mark {
    pub role: Role,
    pub shape: Shape,
    /// Its words in the legend, if it needs any.
    pub name: Option<String>,
}

impl Mark {
    pub fn new(role: Role, shape: Shape) -> Self {
        Self { role, shape, name: None }
    }

    pub fn named(role: Role, shape: Shape, name: impl Into<String>) -> Self {
        Self { role, shape, name: Some(name.into()) }
    }

    fn key(&self) -> Option<(Role, Key, String)> {
        let key = match &self.shape {
            Shape::Dots(dots) if dots.is_empty() => return None,
            Shape::Whiskers(dots) if dots.is_empty() => return None,
            Shape::LinkedDots(_, dots) if dots.is_empty() => return None,
            Shape::Dots(_) | Shape::LinkedDots(..) | Shape::Whiskers(_) | Shape::Label(..) => Key::Dot,
            Shape::Line(_) | Shape::Timeline(_) | Shape::Level(_) | Shape::Upright(_) => Key::Line,
            Shape::Band(_) | Shape::Stretch(_) => Key::Area,
        };
        Some((self.role, key, self.name.clone()?))
    }
}

pub struct Panel {
    pub height: u32,
    /// The title of its vertical axis.
    pub title: String,
    pub y: Axis,
    pub marks: Vec<Mark>,
}

#[derive(Template)]
#[template(path = "report/chart.html")]
pub struct Chart {
    caption: String,
    height: u32,
    /// SVG markup whose text is already escaped.
    svg: String,
    legend: Vec<(Role, Key, String)>,
}

type Outcome = Result<(), DrawingAreaErrorKind<Infallible>>;

impl Chart {
    /// Panels one above the other, on one horizontal axis with its title.
    pub fn new(caption: impl Into<String>, (x, x_title): (Axis, &str), panels: &[Panel]) -> Self {
        let (canvas, height) =
            (Canvas::default(), panels.iter().map(|panel| panel.height).sum::<u32>() + FOOT);
        let mut rest = Backend { canvas: &canvas, size: (WIDTH, height) }.into_drawing_area();
        for (position, panel) in panels.iter().enumerate() {
            let x_title = (position + 1 == panels.len()).then_some(x_title);
            let area;
            (area, rest) = rest.split_vertically(panel.height + x_title.map_or(0, |_| FOOT));
            draw_panel(&canvas, &area, &x, x_title, panel).expect("the backend cannot fail");
        }
        drop(rest);
        let mut legend = Vec::new();
        for key in panels.iter().flat_map(|panel| &panel.marks).filter_map(Mark::key) {
            if !legend.contains(&key) {
                legend.push(key);
            }
        }
        Self { caption: caption.into(), height, svg: canvas.finish(), legend }
    }
}

fn font(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    TextStyle::from(("", 12).into_font()).pos(Pos::new(horizontal, vertical))
}

fn draw_panel(
    canvas: &Canvas,
    area: &DrawingArea<Backend, Shift>,
    x: &Axis,
    x_title: Option<&str>,
    panel: &Panel,
) -> Outcome {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(24).margin_right(18).margin_bottom(2);
    builder.x_label_area_size(x_title.map_or(0, |_| FOOT)).y_label_area_size(54);
    let mut chart = builder.build_cartesian_2d(x.clone(), panel.y.clone())?;
    canvas.group("axes", || {
        chart.configure_mesh().disable_x_mesh().set_all_tick_mark_size(3).draw()?;
        area.draw_text(&panel.title, &font(HPos::Left, VPos::Top), (2, 6))?;
        let foot = (WIDTH as i32 / 2 + 18, area.dim_in_pixel().1 as i32 - 4);
        x_title.map_or(Ok(()), |title| area.draw_text(title, &font(HPos::Center, VPos::Bottom), foot))
    })?;
    let (plot, across, down) = (chart.plotting_area(), &x.range, &panel.y.range);
    let line = |points: &[Point]| plot.draw(&PathElement::new(points, BLACK));
    let dot = |at: Point, radius: u32| plot.draw(&Circle::new(at, radius, BLACK));
    let band = |spans: &[(f64, [f64; 2])]| {
        let lows = spans.iter().map(|&(x, [low, _])| (x, low));
        let outline: Vec<_> = lows.chain(spans.iter().rev().map(|&(x, [_, high])| (x, high))).collect();
        plot.draw(&Polygon::new(outline, BLACK))
    };
    panel.marks.iter().try_for_each(|Mark { role, shape, .. }| {
        canvas.group(role.class(), || match shape {
            Shape::Line(points) => line(points),
            Shape::Timeline(points) => canvas.group("timeline", || line(points)),
            Shape::Dots(dots) => dots.iter().try_for_each(|&at| dot(at, if dots.len() > 30 { 2 } else { 3 })),
            Shape::LinkedDots(radius, dots) => {
                dots.iter().try_for_each(|(at, tooltip, to)| canvas.link(to, tooltip, || dot(*at, *radius)))
            }
            Shape::Band(spans) => band(spans),
            &Shape::Level(y) => line(&[(across.start, y), (across.end, y)]),
            &Shape::Upright(x) => line(&[(x, down.start), (x, down.end)]),
            Shape::Stretch(ends) => band(&ends.map(|x| (x, [down.start, down.end]))),
            Shape::Whiskers(whiskers) => whiskers.iter().try_for_each(|&(at, [low, high])| {
                line(&[(at.0, low), (at.0, high)])
                    .and_then(|()| dot(at, if whiskers.len() > 30 { 2 } else { 3 }))
            }),
            Shape::Label(at, text) => {
                let is_left = at.0 < across.start.midpoint(across.end);
                let (side, gap) = if is_left { (HPos::Left, 8) } else { (HPos::Right, -8) };
                plot.draw(
                    &(EmptyElement::at(*at) + Text::new(text.clone(), (gap, 0), font(side, VPos::Center))),
                )
            }
        })
    })
}
