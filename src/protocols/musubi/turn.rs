//! What a completed turn becomes.

use super::memory::{Frozen, MAX_CONTENT_BYTES, Memory, episodic_namespace};
use super::recall::without_blocks;
use crate::api::{Role, SkipReason, TurnEnded, TurnMessage};
use crate::protocols::openclaw;
use crate::protocols::text::{glob_matches, head, sha256_hex, tail};

const IMPORTANCE: u8 = 5;
/// Set aside in each shortened part for the notice of what was left out.
const NOTICE_BYTES: usize = 96;

/// Which turns are captured.
#[derive(Debug, Clone, PartialEq)]
pub struct CaptureRules {
    pub enabled: bool,
    pub skip_session_keys: Vec<String>,
    pub cron_sessions: bool,
}

/// The words of one turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    pub question: String,
    pub answer: String,
}

impl CaptureRules {
    pub fn skips_session(&self, key: Option<&str>) -> bool {
        self.skip_session_keys.iter().any(|pattern| glob_matches(pattern, key.unwrap_or_default()))
    }

    pub fn admit(&self, turn: &TurnEnded) -> Result<(), SkipReason> {
        let session = turn.session_key.as_deref().unwrap_or_default();
        let cron = openclaw::is_cron_session(session) || turn.trigger.as_deref() == Some("cron");
        if !self.enabled {
            Err(SkipReason::CaptureDisabled)
        } else if self.skips_session(Some(session)) {
            Err(SkipReason::SessionFiltered)
        } else if cron && !self.cron_sessions {
            Err(SkipReason::CronSession)
        } else {
            Ok(())
        }
    }

    /// What was asked and answered, if a person would want it kept.
    pub fn exchange(&self, turn: &TurnEnded) -> Result<Exchange, SkipReason> {
        let messages = turn.messages.as_ref().ok_or(SkipReason::MessagesMissing)?;
        let is_answer = |message: &&TurnMessage| message.role == Role::Assistant && !message.text.trim().is_empty();
        // A message sent mid-run joins the run, so there may be several questions, each with its own last word.
        let replies =
            messages.split(|message| message.role == Role::User).map(|replies| replies.iter().rfind(is_answer));
        let replies: Vec<_> = replies.collect();
        let last = replies.last().copied().flatten();
        let cut_off = messages.last().is_some_and(|end| end.failed && !is_answer(&end));
        match last {
            None if replies.iter().all(Option::is_none) => return Err(SkipReason::AssistantMissing),
            _ if last.is_none() || cut_off => return Err(SkipReason::NoNewReply),
            _ if messages.iter().flat_map(|message| &message.tools).any(|tool| tool.ends_with("musubi_forget")) => {
                return Err(SkipReason::Forgetting);
            }
            _ => {}
        }
        let is_final =
            |reply: &&TurnMessage| reply.tools.is_empty() || last.is_some_and(|last| std::ptr::eq(*reply, last));
        let answers =
            replies.into_iter().flatten().filter(is_final).map(|reply| without_blocks(&reply.text).trim().to_owned());
        let answer = paragraphs(answers.filter(|answer| !openclaw::is_silent_reply(answer)));
        let prompts = messages.iter().filter(|message| message.role == Role::User);
        let question =
            paragraphs(prompts.map(|prompt| openclaw::own_words(&without_blocks(&prompt.text)).into_owned()));

        let trigger = turn.trigger.as_deref();
        let wanted_cron = self.cron_sessions && question == openclaw::MACHINE_PROMPTS[0];
        if question == openclaw::HEARTBEAT_PROMPT || trigger == Some("heartbeat") {
            Err(SkipReason::HeartbeatPoll)
        } else if openclaw::is_machine_prompt(&question, trigger) && !wanted_cron {
            Err(SkipReason::MachinePrompt)
        } else if answer.is_empty() {
            Err(SkipReason::SilentReply)
        } else {
            Ok(Exchange { question, answer })
        }
    }
}

fn paragraphs(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).reduce(|all, next| all + "\n\n" + &next).unwrap_or_default()
}

impl Exchange {
    /// The memory of this exchange. Without a run id, its key comes from its content.
    pub fn freeze(&self, presence: &str, agent_id: Option<&str>, run_id: Option<&str>) -> Frozen {
        let (content, truncated) = self.content();
        let source = match run_id.filter(|id| !id.is_empty()) {
            Some(run_id) => format!("agent-end:{run_id}"),
            None => {
                let agent = agent_id.unwrap_or("default").as_bytes();
                format!("agent-end:{}", sha256_hex(&[agent, b"\nunknown\n", content.as_bytes()]))
            }
        };
        let mut tags = vec!["src:openclaw-agent-end".to_owned(), format!("ref:{source}")];
        tags.extend(truncated.then(|| "openclaw:truncated".to_owned()));
        let memory = Memory { namespace: episodic_namespace(presence), content, importance: IMPORTANCE, tags };
        memory.freeze(&format!("openclaw-mirror:{source}"))
    }

    /// The text to store, and whether it was shortened. Question and answer share the room, and what one does not
    /// need goes to the other.
    fn content(&self) -> (String, bool) {
        let (user, assistant) = match self.question.as_str() {
            "" => ("", "Assistant:\n"),
            _ => ("User:\n", "\n\nAssistant:\n"),
        };
        let room = MAX_CONTENT_BYTES - user.len() - assistant.len();
        let for_question = self.question.len().min(room - self.answer.len().min(room / 2));
        let mut content = String::with_capacity(MAX_CONTENT_BYTES.min(self.question.len() + self.answer.len() + 32));
        content.push_str(user);
        push_within(&mut content, &self.question, for_question);
        content.push_str(assistant);
        push_within(&mut content, &self.answer, room - for_question);
        (content, self.question.len() + self.answer.len() > room)
    }
}

/// Shortens from the middle, since a long paste often ends with the question and a long answer with its conclusion.
fn push_within(content: &mut String, text: &str, room: usize) {
    if text.len() <= room {
        return content.push_str(text);
    }
    let kept = room - NOTICE_BYTES;
    let (start, end) = (head(text, kept - kept / 3), tail(text, kept / 3));
    let omitted = text.len() - start.len() - end.len();
    content.extend([start, &format!("\n[truncated: {omitted} of {} bytes omitted]\n", text.len()), end]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use Role::{Assistant, User};

    const RULES: CaptureRules = CaptureRules { enabled: true, skip_session_keys: Vec::new(), cron_sessions: false };

    fn turn(messages: &[(Role, &str)]) -> TurnEnded {
        let messages = messages.iter().map(|&(role, text)| TurnMessage::new(role, text)).collect();
        TurnEnded { messages: Some(messages), ..TurnEnded::default() }
    }

    #[test]
    fn a_turn_freezes_to_the_bytes_of_the_original_plugin() {
        let turn = turn(&[(User, " Where is the spare key?\n"), (Assistant, "Under the blue pot."), (Assistant, " ")]);
        let frozen = RULES.exchange(&turn).unwrap().freeze("vesper/openclaw", None, Some("run-1"));
        assert_eq!(frozen.key, "openclaw-mirror:agent-end:run-1");
        // The digest under which a real core filed this capture's receipt.
        assert_eq!(
            super::super::wire::request_digest(&frozen.body),
            "45493d0f04b89263bf5f320de1db3cf1a79d36471b9c1ed78c42f0fed9028f9c"
        );
    }

    #[test]
    fn an_answer_alone_without_a_run_is_keyed_by_its_content() {
        let frozen = RULES.exchange(&turn(&[(Assistant, "Hi")])).unwrap().freeze("a/b", None, None);
        let hash = sha256_hex(&[b"default\nunknown\nAssistant:\nHi"]);
        assert_eq!(frozen.key, format!("openclaw-mirror:agent-end:{hash}"));
    }

    #[test]
    fn turns_that_nobody_wants_kept_are_skipped_by_reason() {
        for (messages, reason) in [
            (&[(User, "q")][..], SkipReason::AssistantMissing),
            (&[(User, "q"), (Assistant, "a"), (User, "unanswered"), (Assistant, "")], SkipReason::NoNewReply),
            (&[(User, "[OpenClaw heartbeat poll]"), (Assistant, "a")], SkipReason::HeartbeatPoll),
            (&[(User, "[OpenClaw exec completion]"), (Assistant, "a")], SkipReason::MachinePrompt),
            (&[(User, "q"), (Assistant, "NO_REPLY")], SkipReason::SilentReply),
        ] {
            assert_eq!(RULES.exchange(&turn(messages)), Err(reason));
        }
        assert_eq!(RULES.exchange(&TurnEnded::default()), Err(SkipReason::MessagesMissing));
    }

    #[test]
    fn a_run_is_judged_as_a_whole() {
        let calling =
            |tool: &str| TurnMessage { tools: vec![tool.into()], ..TurnMessage::new(Assistant, "Let me see.") };
        let run = |middle: &[TurnMessage]| {
            let messages = [&[TurnMessage::new(User, "Book Lisbon")], middle].concat();
            RULES.exchange(&TurnEnded { messages: Some(messages), ..TurnEnded::default() })
        };
        let steered = [calling("exec"), TurnMessage::new(User, "Make it 8pm"), TurnMessage::new(Assistant, "Booked.")];
        assert_eq!(
            run(&steered),
            Ok(Exchange { question: "Book Lisbon\n\nMake it 8pm".into(), answer: "Booked.".into() })
        );
        let failed = TurnMessage { failed: true, ..TurnMessage::new(Assistant, "") };
        assert_eq!(run(&[calling("exec"), failed]), Err(SkipReason::NoNewReply));
        assert_eq!(run(&[calling("musubi_forget"), TurnMessage::new(Assistant, "Done.")]), Err(SkipReason::Forgetting));
    }

    #[test]
    fn sessions_are_filtered_by_glob_and_cron() {
        let session = |key: &str| TurnEnded { session_key: Some(key.into()), ..TurnEnded::default() };
        let rules = CaptureRules { skip_session_keys: vec!["*:private:*".into()], ..RULES };
        assert_eq!(rules.admit(&session("agent:main:private:1")), Err(SkipReason::SessionFiltered));
        assert_eq!(rules.admit(&session("agent:main:cron:1")), Err(SkipReason::CronSession));
        assert_eq!(CaptureRules { cron_sessions: true, ..RULES }.admit(&session("agent:main:cron:1")), Ok(()));
    }

    #[test]
    fn truncation_keeps_both_ends_of_question_and_answer_within_the_limit() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut part = |name: &str| format!("<{name}{}{name}>", "日".repeat(random.usize(..16_000)));
            let exchange = Exchange { question: part("q"), answer: part("a") };
            let whole = format!("User:\n{}\n\nAssistant:\n{}", exchange.question, exchange.answer);
            let (content, truncated) = exchange.content();
            assert_eq!(truncated, whole.len() > MAX_CONTENT_BYTES);
            assert_eq!(truncated, content != whole);
            assert!(content.len() <= MAX_CONTENT_BYTES);
            assert!(!truncated || content.len() > MAX_CONTENT_BYTES - 2 * NOTICE_BYTES);
            assert!(content.starts_with("User:\n<q") && content.contains("q>\n\nAssistant:\n<a"));
            assert!(content.ends_with("a>"));
        }
    }
}
