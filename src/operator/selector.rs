//! Label selectors as kubectl's `-l` takes them. kube can match them, but not parse them.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::core::{Expression, Selector, SelectorExt};

type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<Expression>);

#[derive(Debug, thiserror::Error)]
#[error("expected a label selector such as shard=a, shard!=a, 'shard in (a,b)' or !shard")]
pub struct InvalidSelector;

impl FromStr for LabelSelector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut depth = 0;
        let terms = text.split(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        });
        terms
            .map(str::trim)
            .filter(|term| !term.is_empty())
            .map(term)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or(InvalidSelector)
    }
}

fn term(term: &str) -> Option<Expression> {
    let word = |text: &str| {
        let is_word = text.trim().chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
        is_word.then(|| text.trim().to_owned())
    };
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    let set = |text: &str| text.trim().strip_circumfix('(', ')')?.split(',').map(word).collect::<Option<BTreeSet<_>>>();
    Some(match () {
        () if let Some((name, value)) = term.split_once("!=") => Expression::NotEqual(key(name)?, word(value)?),
        () if let Some((name, value)) = term.split_once("==").or(term.split_once('=')) => {
            Expression::Equal(key(name)?, word(value)?)
        }
        () if let Some((name, values)) = term.split_once(" notin") => Expression::NotIn(key(name)?, set(values)?),
        () if let Some((name, values)) = term.split_once(" in") => Expression::In(key(name)?, set(values)?),
        () if let Some(name) = term.strip_prefix('!') => Expression::DoesNotExist(key(name)?),
        () => Expression::Exists(key(term)?),
    })
}

impl LabelSelector {
    pub fn selector(&self) -> Selector {
        self.0.iter().cloned().collect()
    }

    /// If `labels` match, those of them that make a new object match too.
    pub fn inherited(&self, labels: &Labels) -> Option<Labels> {
        let needed = self.example().into_keys().filter_map(|key| labels.get_key_value(&key));
        self.0
            .iter()
            .all(|term| term.matches(labels))
            .then(|| needed.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// Labels that match.
    pub fn example(&self) -> Labels {
        let label = |term: &Expression| match term {
            Expression::Equal(key, value) => Some((key.clone(), value.clone())),
            Expression::In(key, values) => Some((key.clone(), values.first()?.clone())),
            Expression::Exists(key) => Some((key.clone(), String::new())),
            _ => None,
        };
        self.0.iter().filter_map(label).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_inherits_only_the_labels_that_select_it() {
        let selector: LabelSelector = "shard in (a, b),tier!=test, !skip,team".parse().unwrap();
        let labels =
            |pairs: &[(&str, &str)]| pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect::<Labels>();
        let inherited = selector.inherited(&labels(&[("shard", "b"), ("team", "x"), ("app", "y")]));
        assert_eq!(inherited, Some(labels(&[("shard", "b"), ("team", "x")])));
        assert_eq!(selector.inherited(&labels(&[("shard", "c"), ("team", "x")])), None);
        assert!(selector.inherited(&selector.example()).is_some());
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["a b", "a in b", "=b", "a=b=c", "a in (b"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
