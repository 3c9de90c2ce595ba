//! Picks among the settings that the many copies of a plugin offer.

use serde_json::Value;

use super::secret::is_unresolved;
use crate::api::Configure;

/// The offer in force for one plugin.
#[derive(Default)]
pub struct Offers(Option<Configure>);

impl Offers {
    /// Takes an offer, or `None` when the plugin is unloaded, and says whether the settings changed.
    pub fn accept(&mut self, offer: Option<Configure>) -> bool {
        if let (Some(offer), Some(current)) = (&offer, &mut self.0) {
            if !replaces(offer, current) {
                return false;
            }
            (current.generation, current.owner) = (offer.generation, offer.owner);
            current.selection.clone_from(&offer.selection);
        }
        std::mem::replace(&mut self.0, offer) != self.0
    }

    pub fn current(&self) -> Option<&Configure> {
        self.0.as_ref()
    }
}

/// Whether `offer` replaces `current`: the newest wins, unless it is a side copy that merely failed to resolve a
/// secret which is already known.
fn replaces(offer: &Configure, current: &Configure) -> bool {
    offer.generation >= current.generation && (offer.owner || !unresolves(&offer.config, &current.config))
}

fn unresolves(new: &Value, old: &Value) -> bool {
    if is_unresolved(new) {
        return old.is_string() && !is_unresolved(old);
    }
    new.as_object().is_some_and(|fields| fields.iter().any(|(key, value)| unresolves(value, &old[key])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Plugin;

    fn offer(generation: u64, owner: bool, token: Value) -> Configure {
        Configure { generation, owner, ..Configure::new(Plugin::Musubi, json!({"core": {"token": token}})) }
    }

    #[test]
    fn a_stale_copy_never_puts_back_an_old_or_unresolved_secret() {
        let current = offer(2, false, json!("rotated"));
        let reference = json!({"source": "env", "provider": "default", "id": "TOKEN"});
        assert!(!replaces(&offer(1, true, json!("old")), &current));
        assert!(!replaces(&offer(3, false, reference.clone()), &current));
        assert!(!replaces(&offer(3, false, json!("${TOKEN}")), &current));
        assert!(replaces(&offer(3, false, json!("newer")), &current));
        assert!(replaces(&offer(3, true, reference), &current));
    }
}
