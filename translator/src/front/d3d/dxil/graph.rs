//! The order and the dominators of a function's blocks.

use super::bitcode::Function;
use crate::Stage;
use crate::ir::{Block, Builder, Cfg, Dominators, Handle, Interface, Terminator, Value};

/// It asks the IR's own analyses, about a program that has the same edges and no code.
pub struct Graph {
    /// The blocks that can run, each after those that dominate it.
    pub order: Vec<u32>,
    /// A function without a branch needs none.
    analyses: Option<(Cfg, Dominators)>,
}

/// The IR's entry comes first, since no edge may lead to it.
fn twin(block: u32) -> Block {
    Block::new(block as usize + 1)
}

impl Graph {
    pub fn of(function: &Function) -> Self {
        if function
            .instructions
            .last()
            .is_none_or(|last| function.blocks.len() == 1 && function.blocks_of(last).is_empty())
        {
            return Self { order: (0..function.blocks.len() as u32).collect(), analyses: None };
        }
        let mut b = Builder::new(Interface::new(Stage::Compute), 0);
        let twins: Vec<Block> = function.blocks.iter().map(|_| b.new_block()).collect();
        b.terminate(Terminator::Jump(twin(0).into()));
        for (block, &own) in function.blocks.iter().zip(&twins) {
            b.switch_to(own);
            let Some((&last, others)) = function.blocks_of(&function.instructions[block.end - 1]).split_last() else {
                continue;
            };
            for &other in others {
                let rest = b.new_block();
                b.terminate(Terminator::Branch(Value::TRUE, [twin(other).into(), rest.into()]));
                b.switch_to(rest);
            }
            b.terminate(Terminator::Jump(twin(last).into()));
        }
        let cfg = Cfg::new(&b);
        let own = cfg.order.iter().filter(|block| (1..=twins.len()).contains(&block.index()));
        let (order, dominators) = (own.map(|block| block.index() as u32 - 1).collect(), Dominators::new(&cfg));
        Self { order, analyses: Some((cfg, dominators)) }
    }

    /// Whether a block that is not before it in the order may lead to `block`.
    pub fn is_loop_head(&self, block: u32) -> bool {
        self.analyses.as_ref().is_some_and(|(cfg, _)| cfg.is_loop_head(twin(block)))
    }

    pub fn dominates(&self, first: u32, second: u32) -> bool {
        self.analyses.as_ref().is_none_or(|(_, dominators)| dominators.dominates(twin(first), twin(second)))
    }
}
