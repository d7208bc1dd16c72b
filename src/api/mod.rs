//! The `BootstrapReport` resource: the only contract between bootwatch and its users.
//!
//! The status is also the operator's only store, so every type here survives a trip through JSON unchanged.

mod checkpoint;
mod condition;
mod crd;
pub mod limits;
mod spec;
mod status;
pub mod text;
mod time;
mod trouble;
mod vocabulary;

pub use checkpoint::*;
pub use condition::*;
pub use crd::crd_yaml;
pub use spec::*;
pub use status::*;
pub use time::{Duration, InvalidDuration, Time};
pub use trouble::*;
pub use vocabulary::*;

/// Zero counts, false flags and empty lists are left out of a status.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a part of the status: camelCase names, and fields that hold their default left out.
macro_rules! status_part {
    ($(#[$meta:meta])* $name:ident {
        $(@flatten $flat:ident: $flat_type:ty,)?
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(
                $(#[$field_meta])*
                #[serde(default, skip_serializing_if = "crate::api::is_default")]
                pub $field: $type,
            )*
            $(
                #[serde(flatten)]
                pub $flat: $flat_type,
            )?
        }
    };
}
use status_part;
