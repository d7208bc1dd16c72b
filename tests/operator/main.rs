//! The whole operator against a mock API, at its default intervals, on a clock that skips every wait.

mod bootstrap;
mod crashes;
mod credentials;
mod discovery;
mod fleet;
mod following;
mod load;
mod mock;
mod once;
mod upgrade;
mod webhooks;
mod writes;
