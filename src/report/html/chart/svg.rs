//! A backend for plotters that writes bare SVG shapes. The style sheet gives them their looks, by the class
//! of the group that they are drawn in.

use std::cell::RefCell;
use std::convert::Infallible;
use std::fmt::Write;

use askama::filters::{Html, escape};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
};

pub type Drawn = Result<(), DrawingErrorKind<Infallible>>;

#[derive(Default)]
pub struct Canvas {
    markup: RefCell<String>,
    /// The straight lines of the open group, which share one path.
    lines: RefCell<String>,
}

impl Canvas {
    /// Puts all that `draw` draws into a group of this class.
    pub fn group<T>(&self, class: &str, draw: impl FnOnce() -> T) -> T {
        self.write(format_args!("<g class=\"{class}\">"));
        let result = draw();
        match self.lines.take() {
            lines if lines.is_empty() => self.write(format_args!("</g>")),
            lines => self.write(format_args!("<path d=\"{lines}\"/></g>")),
        }
        result
    }

    /// Gives all that `draw` draws a tooltip, and the anchor that a click on it leads to.
    pub fn link<T>(&self, to: impl std::fmt::Display, tooltip: &str, draw: impl FnOnce() -> T) -> T {
        let Ok(tooltip) = escape(tooltip, Html);
        self.write(format_args!("<g data-to=\"{to}\"><title>{tooltip}</title>"));
        let result = draw();
        self.write(format_args!("</g>"));
        result
    }

    pub fn finish(self) -> String {
        self.markup.into_inner()
    }

    fn write(&self, markup: std::fmt::Arguments) {
        self.markup.borrow_mut().write_fmt(markup).expect("a string takes any text");
    }

    fn shape(&self, element: &str, points: impl IntoIterator<Item = BackendCoord>) -> Drawn {
        self.write(format_args!("<{element} points=\""));
        points.into_iter().for_each(|(x, y)| self.write(format_args!("{x},{y} ")));
        self.write(format_args!("\"/>"));
        Ok(())
    }
}

pub struct Backend<'a> {
    pub canvas: &'a Canvas,
    pub size: (u32, u32),
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, point: BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_line(point, point, &colour)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, _: &S) -> Drawn {
        let mut lines = self.canvas.lines.borrow_mut();
        write!(lines, "M{} {}L{} {}", from.0, from.1, to.0, to.1).expect("a string takes any text");
        Ok(())
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, _: &S) -> Drawn {
        self.canvas.shape("polyline", path)
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        all: I,
        _: &S,
    ) -> Drawn {
        self.canvas.shape("polygon", all)
    }

    fn draw_circle<S: BackendStyle>(&mut self, (x, y): BackendCoord, radius: u32, _: &S, _: bool) -> Drawn {
        self.canvas.write(format_args!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\"/>"));
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Drawn {
        let class = match style.anchor().h_pos {
            HPos::Left => "",
            HPos::Center => " class=\"middle\"",
            HPos::Right => " class=\"end\"",
        };
        let baseline = match style.anchor().v_pos {
            VPos::Top => y + 10,
            VPos::Center => y + 4,
            VPos::Bottom => y,
        };
        let Ok(text) = escape(text, Html);
        self.canvas.write(format_args!("<text x=\"{x}\" y=\"{baseline}\"{class}>{text}</text>"));
        Ok(())
    }
}
