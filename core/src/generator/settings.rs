use super::Config;

/// A [`Config`] that is known when compiling. A [`Generator`](crate::Generator) that is given one
/// keeps no copy in RAM, and the code for other layouts and policies is left out of the program.
///
/// ```
/// use tallymark_core::{Config, FixedConfig, Layout};
///
/// struct Orders;
///
/// impl FixedConfig for Orders {
///     const CONFIG: Config = Config::new(Layout::TWITTER);
/// }
/// ```
pub trait FixedConfig {
    /// The settings.
    const CONFIG: Config;
}

/// A [`Config`], or a [`FixedConfig`].
pub trait Settings: sealed::Settings {}

impl<T: sealed::Settings> Settings for T {}

/// Sealed, because settings that changed under a generator could make it repeat ids.
pub(super) mod sealed {
    use super::{Config, FixedConfig};

    pub trait Settings {
        fn get(&self) -> &Config;
    }

    impl Settings for Config {
        #[inline(always)]
        fn get(&self) -> &Config {
            self
        }
    }

    impl<T: FixedConfig> Settings for T {
        #[inline(always)]
        fn get(&self) -> &Config {
            &T::CONFIG
        }
    }
}
