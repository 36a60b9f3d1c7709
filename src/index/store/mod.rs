//! What a back end offers: slots that hold rows and edges. No other folder chooses between the back ends.

mod edit;
mod making;
mod reading;

pub(crate) use edit::Edit;
pub(crate) use making::{Spool, Target};
pub(crate) use reading::Store;
