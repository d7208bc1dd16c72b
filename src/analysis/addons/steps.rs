//! Add-on steps: bursts of new Services and API groups, named after what arrived.

use crate::api::{Addon, Duration, Time, text};

/// Arrivals no further apart than this are one step.
const BURST: Duration = Duration::seconds(2);
const LONGEST_STEP_NAME: usize = 80;

/// `arrivals` are in order of time.
pub fn steps(arrivals: &[(Time, &str)]) -> Vec<Addon> {
    arrivals.chunk_by(|one, next| next.0 - one.0 <= BURST).map(step).collect()
}

fn step(burst: &[(Time, &str)]) -> Addon {
    let (services, api_groups): (Vec<_>, Vec<_>) =
        burst.iter().map(|it| it.1.to_owned()).partition(|it| it.contains('/'));
    let shortest_group = || api_groups.iter().min_by_key(|group| (group.len(), *group)).cloned();
    Addon {
        name: text::clean(name_after(&services).or_else(shortest_group).unwrap_or_default(), LONGEST_STEP_NAME),
        first_seen: burst.first().map_or_default(|it| it.0),
        last_seen: burst.last().map_or_default(|it| it.0),
        services,
        api_groups,
    }
}

/// The words that the Services of the first namespace start with, or else the shortest of their names.
fn name_after(services: &[String]) -> Option<String> {
    let namespace = services.first()?.split_once('/')?.0;
    let names = services.iter().filter_map(|it| it.split_once('/')).filter(|it| it.0 == namespace).map(|it| it.1);
    let shortest = names.clone().min_by_key(|name| (name.len(), *name))?;
    let shared = |name: &str| name.split('-').zip(shortest.split('-')).take_while(|(one, other)| one == other).count();
    let name = match names.map(shared).min()? {
        0 => shortest.to_owned(),
        words => shortest.split('-').take(words).collect::<Vec<_>>().join("-"),
    };
    Some(if name == namespace { name } else { format!("{namespace}/{name}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_named_after_what_arrived() {
        let name = |names: &[&str]| step(&names.iter().map(|name| (Time::default(), *name)).collect::<Vec<_>>()).name;
        assert_eq!(name(&["cert-manager/cert-manager-webhook", "cert-manager/cert-manager"]), "cert-manager");
        assert_eq!(name(&["shop/cart-api", "shop/cart-metrics", "shop.example"]), "shop/cart");
        assert_eq!(name(&["shop/search", "shop/db"]), "shop/db");
        assert_eq!(name(&["acme.cert-manager.io", "cert-manager.io"]), "cert-manager.io");
    }
}
