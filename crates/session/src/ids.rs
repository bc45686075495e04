//! Session ids: two short words, which a model copies more reliably than a number.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

const ADJECTIVES: &str = "able agile airy amber ample apt arid ashen avid azure balmy beige blue bold bony brave \
    breezy brief bright brisk broad bronze brown busy calm candid chief chilly civic clean clear \
    clever close cloudy cobalt cool copper coral cosy crisp curly daily damp dapper daring dear \
    deep deft dense dewy dizzy dry dusky dusty eager early earthy easy elder even exact fair \
    fancy fast fine firm fleet fluffy foggy fond frank free fresh frosty fuzzy gentle giant glad \
    glossy golden good grand grassy great green grey handy happy hardy hazel hazy hearty heavy \
    hilly hollow honest humble icy inky inner ivory jade jolly keen kind large lavish leafy lean \
    level light lilac little lively local lofty long loud loyal lucid lucky lunar lush major \
    mellow merry mighty mild minty misty modest mossy muddy narrow navy neat nimble noble oaken \
    odd olive pale pink plain plucky plush polar polite prime proud pure quick rainy rapid rare \
    regal rich ripe rocky rosy round royal ruby rural rustic rusty salty sandy sharp sheer shiny \
    shy silky silver sleek slim smart smoky smooth snowy snug soft solar solid spicy spry steady \
    steep stony stormy stout sunny sweet swift tall tame tangy tawny teal tidal tidy tiny trim \
    urban vast velvet vivid warm wavy wide wild windy wise witty woolly young zesty";

const NOUNS: &str = "acorn alder anchor ant apple arch aspen atlas badger bamboo barley basil basin bay beach \
    beacon bean bear beaver bee beech bell berry birch bison bloom boat bramble brook cabin \
    cactus camel canoe canyon cape cedar cherry cliff clover coast comet cove crab crane creek \
    crow daisy dale dawn deer delta dingo dove drum duck dune eagle eel elk elm ember falcon \
    fawn fern ferry field fig finch fir fjord flint flute forest fox frog garden gecko glade \
    glen goat goose grape grove gull harbor hare harp hawk heath hedge heron hill holly horse \
    ibis inlet iris island ivy jay kelp kettle kite kiwi koala lagoon lake lamb lamp lark leaf \
    lemon lily lime lion llama lotus lynx mango maple marsh meadow melon mesa mole moon moose \
    moth mule nest newt oasis ocean onion orbit orchid osprey otter owl oyster palm panda parrot \
    peach peak pear pebble pepper piano pier pine planet plum pond pony poppy prairie puffin \
    puma quail quartz rabbit radish raft raven reed reef ridge river robin rook sage sail salmon \
    seal shore shrew sky sloth snail sparrow spruce squid star stork summit swan thyme tiger \
    toad tower trail trout tulip tuna tundra turtle valley vine viola walnut walrus whale wharf \
    wheat willow wolf wren yak yew zebra";

/// A prime above the length of both lists, so that stepping by it visits every pair once.
const STRIDE: usize = 7919;

/// What a session is known by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionId(String);

impl From<&str> for SessionId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl Deref for SessionId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Hands out ids, never the same one twice.
#[derive(Debug)]
pub struct Ids {
    adjectives: Vec<&'static str>,
    nouns: Vec<&'static str>,
    /// Random, so that an id from before a restart is unlikely to name a new session.
    start: usize,
    issued: usize,
}

impl Default for Ids {
    fn default() -> Self {
        let adjectives = ADJECTIVES.split(' ').collect();
        let nouns = NOUNS.split(' ').collect();
        Self { adjectives, nouns, start: fastrand::u16(..).into(), issued: 0 }
    }
}

impl Ids {
    /// A new id. Once every pair has been used, the second word gains a number.
    pub fn issue(&mut self) -> SessionId {
        let pairs = self.adjectives.len() * self.nouns.len();
        let round = self.issued / pairs;
        let pair = (self.start + self.issued % pairs * STRIDE) % pairs;
        self.issued += 1;
        let adjective = self.adjectives[pair / self.nouns.len()];
        let noun = self.nouns[pair % self.nouns.len()];
        SessionId(if round == 0 { format!("{adjective}-{noun}") } else { format!("{adjective}-{noun}{}", round + 1) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_id_comes_twice() {
        let mut ids = super::Ids::default();
        let issued: std::collections::HashSet<_> = (0..100_000).map(|_| ids.issue()).collect();
        assert_eq!(issued.len(), 100_000);
    }
}
