//! Turns a task into the requests that it stands for.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use tokio::sync::mpsc::Sender;

use super::health::{Health, Task};
use super::identity::Certainty;
use super::replicas::Replicas;
use super::requests::Response;
use crate::analysis::{Analysis, Needs, NodeNeed};
use crate::cluster::{self, Access, CollectionWatch, Environment, Follower, Target, Update, lookups, objects, pods};

/// The lines about the calls that a scrape counts get this long to arrive before it.
const LOG_LAG: Duration = Duration::from_secs(1);

/// All that a task's requests depend on.
pub struct Order<'a> {
    pub environment: &'a Arc<Environment>,
    pub target: &'a Target,
    pub access: Option<&'a Arc<Access>>,
    pub analysis: &'a Analysis,
    pub needs: &'a Needs,
    pub health: &'a Health,
    pub replicas: &'a Replicas,
    pub updates: Sender<Update>,
    /// The requests that it may make.
    pub allowance: usize,
    /// The expected add-on that was last asked for by name.
    pub last_asked: &'a str,
}

/// `None` if it lacks its credentials or its pod, which the schedule sees to first.
pub fn work(task: &Task, order: Order<'_>) -> Option<BoxFuture<'static, Response>> {
    let Order { needs, allowance, updates, .. } = order;
    let (environment, access) = (Arc::clone(order.environment), order.access.cloned());
    Some(match (task, access) {
        (Task::Credentials, current) => {
            let target = order.target.clone();
            async move { Response::Credentials(Access::obtain(&environment, &target, current).await) }.boxed()
        }
        (_, None) => return None,
        (Task::Identity, Some(access)) => {
            let then_close = order.health.certainty != Certainty::Sure;
            async move { Response::Identity(objects::identity(&environment, &access.cluster, then_close).await) }
                .boxed()
        }
        (Task::Pods, Some(access)) => {
            let (locations, mut location) = (pods::Location::all(order.target), order.replicas.location);
            async move { Response::Pods(pods::find(&access.host, &locations, &mut location).await, location) }.boxed()
        }
        (Task::Version, Some(access)) => {
            async move { Response::Objects(objects::version(&access.cluster).await) }.boxed()
        }
        (Task::Follow(pod), Some(access)) => {
            let (replica, position) = (order.replicas.get(pod)?, order.analysis.position(pod));
            let name = (replica.namespace.clone(), pod.clone());
            let follower = Follower::new(environment, access, name, position, replica.reading, updates);
            follower.run().map(|(end, reading)| Response::Followed(end, reading)).boxed()
        }
        (Task::Milestones, Some(access)) => {
            let wanted = needs.milestones.clone();
            async move { Response::Objects(objects::milestones(&access.cluster, &wanted).await) }.boxed()
        }
        (&Task::Collection(collection), Some(access)) => {
            let (is_timed, milestones) = (needs.nodes == Some(NodeNeed::EarliestUsable), needs.milestones.clone());
            let may_watch = order.health.probe(task).last_list.is_none_or(|list| !list.is_watch_denied);
            let watch = CollectionWatch { environment, access, collection, is_timed, milestones, may_watch, updates };
            watch.run().map(Response::Collection).boxed()
        }
        (&Task::Expected(collection), Some(access)) => {
            let mut names: Vec<String> = needs.expected_in(collection).cloned().collect();
            names.sort_by_key(|name| (name.as_str() <= order.last_asked, name.clone()));
            names.truncate(allowance);
            async move { Response::Objects(objects::addons(&access.cluster, &names).await) }.boxed()
        }
        (Task::Lookups, Some(access)) => {
            let questions = needs.lookups.questions.clone();
            async move { Response::Lookups(lookups::look_up(&access.cluster, questions, allowance).await) }.boxed()
        }
        (Task::Scrape, Some(access)) => {
            // The first scrape comes after the backlog, and the first look waits for it.
            let is_following = order.health.logs().next().is_some() && order.health.probe(task).is_tried();
            let lag = if is_following { LOG_LAG } else { Duration::ZERO };
            let scrape = async move {
                let scraped = cluster::scrape(&environment, &access.cluster).await?;
                tokio::time::sleep(lag).await;
                Ok(scraped)
            };
            scrape.map(Response::Scrape).boxed()
        }
    })
}
