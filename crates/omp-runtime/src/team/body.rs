//! What the members of a team are to run.

use super::Participant;
use crate::os::call;
use crate::sync::tree::{Go, MESSAGE_WORDS, Node, WORDS_BESIDE_GO};

/// Runs a member's part of a region. It is how each ABI says in which way to call the user's function.
pub type Launch = unsafe fn(&'static Participant, &Body);

/// A launcher, the user's function and its arguments: small enough to travel with the word that starts the region.
pub struct Body {
    words: [usize; MESSAGE_WORDS],
    length: usize,
}

impl Body {
    pub const MAX_ARGUMENTS: usize = MESSAGE_WORDS - 2;

    /// # Safety
    /// Each member may call `launch` with this body, until the region ends.
    #[inline]
    pub unsafe fn new(launch: Launch, function: usize, arguments: impl IntoIterator<Item = usize>) -> Self {
        let (mut body, mut length) = (Self { words: [0; _], length: 0 }, 2);
        (body.words[0], body.words[1]) = (launch as usize, function);
        for argument in arguments {
            body.words[length] = argument;
            length += 1;
        }
        body.length = length;
        body
    }

    /// For a region whose one member goes on in the user's code.
    pub fn empty() -> Self {
        // SAFETY: the launcher does nothing.
        unsafe { Self::new(|_, _| (), 0, []) }
    }

    #[inline]
    pub(super) fn receive(node: &Node, go: Go) -> Self {
        let mut body = Self { words: [0; _], length: go.words() };
        // The words on the line of `go` cost less to copy than to count.
        (0..WORDS_BESIDE_GO).for_each(|index| body.words[index] = node.word(index));
        if go.words() > WORDS_BESIDE_GO {
            (WORDS_BESIDE_GO..MESSAGE_WORDS).for_each(|index| body.words[index] = node.word(index));
        }
        body
    }

    #[inline]
    pub(super) fn message(&self) -> &[usize] {
        &self.words[..self.length]
    }

    #[inline]
    pub fn function(&self) -> usize {
        self.words[1]
    }

    /// The arguments, padded with words that mean nothing, and their number.
    #[inline]
    pub fn arguments(&self) -> (&[usize], usize) {
        (&self.words[2..], self.length - 2)
    }

    #[inline]
    pub(super) fn run(&self, thread: &'static Participant) {
        // SAFETY: the first word is the launcher given to `new`, whose contract covers the call.
        unsafe { std::mem::transmute::<usize, Launch>(self.words[0])(thread, self) }
    }
}

impl Participant {
    /// Calls the user's `function(argument)` as the code of the current task.
    ///
    /// # Safety
    /// That call is sound.
    #[inline]
    pub unsafe fn call(&self, function: usize, argument: usize) {
        // SAFETY: the caller's contract.
        unsafe { call::with_two(argument, 0, function, &self.tasks.task().tool.frame.exit) }
    }

    /// Calls the user's `function` with two arguments and the first `count` of `rest`, which has at least six words.
    ///
    /// # Safety
    /// That call is sound.
    #[inline]
    pub unsafe fn call_with(&self, function: usize, [first, second]: [usize; 2], rest: &[usize], count: usize) {
        assert!(rest.len() >= count.max(call::REGISTER_WORDS));
        // SAFETY: the caller's contract, and the assertion.
        unsafe { call::with_many(first, second, function, &self.tasks.task().tool.frame.exit, rest.as_ptr(), count) }
    }
}
