//! Shows jobs: the answer in a sentence, and a section for each kind.

mod bars;
mod checkpoint;
mod model;
mod opening;
mod replay;
#[cfg(test)]
mod tests;
mod train;
mod view;

pub(crate) use opening::{answer, caveats, lines, view_of};
pub(crate) use view::{Compared, JobFigure, Measure};
