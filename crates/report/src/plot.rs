//! Axes, and the frame that lines and areas are drawn in.

use std::fmt::Write;

use maud::{Markup, html};

const LEFT: f64 = 58.0;
const TOP: f64 = 26.0;
const HEIGHT: f64 = 190.0;

pub(crate) struct Axis {
    title: String,
    ticks: Vec<(f64, String)>,
    ends: (f64, f64),
    logarithmic: bool,
}

impl Axis {
    /// From zero to `most`, with ticks at round numbers.
    pub(crate) fn up_to(title: &str, most: f64) -> Self {
        let most = if most.is_normal() && most > 0.0 { most } else { 1.0 };
        let power = 10f64.powf((most / 6.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|step| step * power * 6.0 >= most).unwrap_or(10.0)
                * power;
        let ticks = (0..=6).map(|index| f64::from(index) * step).filter(|&at| at <= most * 1.001);
        Self::marked(title, (0.0, most), ticks.map(|at| (at, label(at, step))))
    }

    /// Whole powers of ten around `least` and `most`.
    pub(crate) fn logarithmic(title: &str, least: f64, most: f64) -> Self {
        let from = least.max(1e-6).log10().floor().min(12.0) as i32;
        let to = (most.log10().ceil().min(13.0) as i32).max(from + 1);
        let steps: &[f64] = if to - from > 2 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let ends = (10f64.powi(from), 10f64.powi(to));
        let ticks =
            (from..=to).flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
        let ticks = ticks.filter(|&at| at <= ends.1).map(|at| (at, label(at, at)));
        Self { logarithmic: true, ..Self::marked(title, ends, ticks) }
    }

    pub(crate) fn marked(
        title: &str,
        ends: (f64, f64),
        ticks: impl IntoIterator<Item = (f64, String)>,
    ) -> Self {
        Self { title: title.into(), ticks: ticks.into_iter().collect(), ends, logarithmic: false }
    }

    /// Where `value` lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        let [value, from, to] =
            [value, self.ends.0, self.ends.1].map(|it| if self.logarithmic { it.ln() } else { it });
        let share = (value - from) / (to - from);
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }
}

fn label(value: f64, step: f64) -> String {
    format!("{value:.*}", (-step.log10() - 1e-9).ceil().clamp(0.0, 12.0) as usize)
}

pub(crate) struct Plot {
    pub x: Axis,
    pub y: Axis,
    pub width: f64,
}

impl Plot {
    /// Where a point is in the picture.
    pub(crate) fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let tenths = |value: f64| (value * 10.0).round() / 10.0;
        (
            tenths(LEFT + self.x.share(x) * (self.width - LEFT - 24.0)),
            tenths(TOP + (1.0 - self.y.share(y)) * HEIGHT),
        )
    }

    /// The `points` of a polyline or polygon.
    pub(crate) fn points(&self, points: impl IntoIterator<Item = (f64, f64)>) -> String {
        points.into_iter().map(|point| self.place(point)).fold(String::new(), |mut text, (x, y)| {
            let _ = write!(text, "{x},{y} ");
            text
        })
    }

    pub(crate) fn draw(&self, name: &str, content: Markup) -> Markup {
        let (right, bottom) = self.place((self.x.ends.1, self.y.ends.0));
        html! {
            svg.plot role="img" aria-label=(name) viewBox={ "0 0 " (self.width) " " (bottom + 40.0) } {
                @for (at, label) in &self.y.ticks {
                    @let (_, y) = self.place((0.0, *at));
                    line.grid x1=(LEFT) x2=(right) y1=(y) y2=(y) {}
                    text.end x=(LEFT - 8.0) y=(y + 4.0) { (label) }
                }
                @for (at, label) in &self.x.ticks {
                    text.middle x=(self.place((*at, 0.0)).0) y=(bottom + 18.0) { (label) }
                }
                text x="0" y="12" { (self.y.title) }
                text.end x=(right) y=(bottom + 36.0) { (self.x.title) }
                (content)
            }
        }
    }
}
