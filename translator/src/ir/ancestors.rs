//! A tree that grows at its leaves and finds ancestors in logarithmic time, by Myers's skew-binary jump pointers.

pub struct Ancestors(Vec<Link>);

#[derive(Clone, Copy)]
struct Link {
    parent: usize,
    jump: usize,
    depth: u32,
}

impl Ancestors {
    pub fn new(capacity: usize, root: usize) -> Self {
        Self(vec![Link { parent: root, jump: root, depth: 0 }; capacity])
    }

    pub fn add(&mut self, node: usize, parent: usize) {
        let near = self.0[parent];
        let far = self.0[near.jump];
        let jump = if near.depth - far.depth == far.depth - self.0[far.jump].depth { far.jump } else { parent };
        self.0[node] = Link { parent, jump, depth: near.depth + 1 };
    }

    /// The nearest node that is an ancestor of both, each being its own ancestor.
    pub fn common(&self, a: usize, b: usize) -> usize {
        let depth = self.0[a].depth.min(self.0[b].depth);
        let (mut a, mut b) = (self.rise(a, depth), self.rise(b, depth));
        while a != b {
            let (left, right) = (self.0[a], self.0[b]);
            (a, b) = if left.jump == right.jump { (left.parent, right.parent) } else { (left.jump, right.jump) };
        }
        a
    }

    /// The nearest ancestor whose number is at most `limit`, in a tree whose numbers rise from the root.
    pub fn nearest_up_to(&self, mut node: usize, limit: usize) -> usize {
        while node > limit {
            let link = self.0[node];
            node = if link.jump > limit { link.jump } else { link.parent };
        }
        node
    }

    fn rise(&self, mut node: usize, depth: u32) -> usize {
        while self.0[node].depth > depth {
            let link = self.0[node];
            node = if self.0[link.jump].depth >= depth { link.jump } else { link.parent };
        }
        node
    }
}
