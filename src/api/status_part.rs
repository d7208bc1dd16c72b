//! How the parts of a status are written.

/// Zero counts, false flags and empty lists are left out of a status.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a part of the status: camelCase names, and fields that hold their default left out, unless
/// they are marked `@always`.
macro_rules! status_part {
    ($(#[$meta:meta])* $name:ident {
        $(@flatten $flat:ident: $flat_type:ty,)?
        $(@always $(#[$always_meta:meta])* $always:ident: $always_type:ty,)?
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(
                $(#[$always_meta])*
                #[serde(default)]
                pub $always: $always_type,
            )?
            $(
                $(#[$field_meta])*
                #[serde(default, skip_serializing_if = "crate::api::status_part::is_default")]
                pub $field: $type,
            )*
            $(
                #[serde(flatten)]
                pub $flat: $flat_type,
            )?
        }
    };
}
pub(super) use status_part;
