//! The gates. Each reads a [`Case`](crate::decide::Case) and may object to it; none can approve.

pub(crate) mod authorize;
pub(crate) mod brief;
pub(crate) mod business;
pub(crate) mod flow;
pub(crate) mod judge;
pub(crate) mod justification;
pub(crate) mod limits;
pub(crate) mod mask;
pub(crate) mod minimize;
pub(crate) mod pinned;
pub(crate) mod placeholder;
pub(crate) mod provenance;
pub(crate) mod restricted;
pub(crate) mod review;
pub(crate) mod screen;
