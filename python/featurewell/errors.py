"""What featurewell raises. Where Feast has an exception of the same meaning, it keeps that name."""


class FeaturewellError(Exception):
    """The base of every error. Its message names the thing, the cause and the cure."""


FeastError = FeaturewellError


class ArgumentError(FeaturewellError, ValueError, TypeError):
    """A call's argument has the wrong type or value."""


class ConfigError(FeaturewellError, ValueError):
    """`feature_store.yaml` is missing or has a mistake."""


class DefinitionError(FeaturewellError, ValueError):
    """A definition is invalid, or disagrees with another."""


class RegistryError(FeaturewellError):
    """The registry cannot be read or written."""


class SourceError(FeaturewellError):
    """A file cannot be read: it is damaged, in another format, or has just changed."""


class DataSourceNotFoundException(SourceError, FileNotFoundError):
    """A path names no data files."""


class SchemaError(FeaturewellError, ValueError):
    """A column is missing, or its type cannot serve."""


class FeastEntityDFMissingColumnsError(SchemaError):
    """The labels lack a join key."""


class RequestDataNotFoundInEntityDfException(SchemaError):
    """The labels lack a column that a request source declares."""


class EntityKeysMissingError(SchemaError, KeyError):
    """An online request lacks a join key."""

    __str__ = Exception.__str__


class RequestDataNotFoundInEntityRowsException(SchemaError):
    """An online request lacks a field that a request source declares."""


class EntityTimestampInferenceException(SchemaError):
    """It is not clear which column holds the labels' times."""


class DataError(FeaturewellError, ValueError):
    """A value does not fit its type."""


class TransformError(FeaturewellError):
    """A view's Python function failed. What it raised is the `__cause__`."""


class FeatureNameCollisionError(FeaturewellError, ValueError):
    """The result would have two columns of one name."""


class OutputError(FeaturewellError):
    """A result cannot be written. Nothing of it is left behind."""


class SavedDatasetLocationAlreadyExists(OutputError, FileExistsError):
    """The output exists, and overwriting it was not asked for."""


class OnlineStoreError(FeaturewellError):
    """An online store is down, full or unfit, or has lost data."""


class ServerError(FeaturewellError):
    """A feature server cannot start, or has failed in a way that is not its caller's doing."""


class OverloadedError(ServerError):
    """A feature server has too many requests or connections. Try again shortly."""


class RequestTooLargeError(FeaturewellError, ValueError):
    """A request is past one of the server's limits."""


class AuthenticationError(FeaturewellError):
    """A feature server wants a token, or refuses the one that it was shown."""


class FeastPermissionError(FeaturewellError):
    """The caller's role does not allow this."""


class NotPublishedError(FeaturewellError):
    """A window view has never been published, so its counts would be too low."""


class PublishStoppedError(FeaturewellError):
    """A publish would have lost events. Nothing has changed."""


class FeastObjectNotFoundException(FeaturewellError, LookupError):
    """The registry has nothing of that kind and name."""


class ProjectObjectNotFoundException(FeastObjectNotFoundException):
    """No project has that name."""


class EntityNotFoundException(FeastObjectNotFoundException):
    """No entity has that name."""


class DataSourceObjectNotFoundException(FeastObjectNotFoundException):
    """No data source has that name."""


class PushSourceNotFoundException(FeastObjectNotFoundException):
    """No push source has that name."""


class FeatureViewNotFoundException(FeastObjectNotFoundException):
    """No feature view has that name."""


class FeatureNotFoundException(FeastObjectNotFoundException, KeyError):
    """The view has no feature of that name."""

    # KeyError would show the message as a quoted key.
    __str__ = Exception.__str__


class FeatureServiceNotFoundException(FeastObjectNotFoundException):
    """No feature service has that name."""


class SavedDatasetNotFound(FeastObjectNotFoundException):
    """No saved dataset has that name."""


class FeaturewellWarning(UserWarning):
    """The call did what it was asked to, but that is probably not what was meant."""
