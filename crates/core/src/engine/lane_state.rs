//! Values that a workload keeps from one turn of a lane to the next.

use std::{
    any::Any,
    cell::RefCell,
    ops::{Deref, DerefMut},
    rc::Rc,
};

/// A lane's values that are not in use, at most one of each type.
pub(super) type LaneValues = Rc<RefCell<Vec<Box<dyn Any>>>>;

/// A lane's own value, from [`Client::lane_state`](crate::Client::lane_state). It can be held
/// across an await, and goes back to the lane when it is dropped.
#[derive(Debug)]
pub struct LaneState<T: 'static> {
    /// It is `None` only while being dropped.
    value: Option<Box<T>>,
    lane: LaneValues,
}

impl<T> LaneState<T> {
    pub(super) fn take(lane: &LaneValues, create: impl FnOnce() -> T) -> Self {
        let kept = lane.borrow_mut().extract_if(.., |value| value.is::<T>()).next();
        let value = kept.and_then(|value| value.downcast().ok());
        Self { value: Some(value.unwrap_or_else(|| Box::new(create()))), lane: lane.clone() }
    }
}

impl<T> Deref for LaneState<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("the value is taken only by drop")
    }
}

impl<T> DerefMut for LaneState<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("the value is taken only by drop")
    }
}

impl<T> Drop for LaneState<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.lane.borrow_mut().push(value);
        }
    }
}
