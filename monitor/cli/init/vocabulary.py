"""The words by which `init` recognises tables, columns and labels."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In the names of tables and files.
PREDICTION_TABLE = _set(
    "forecasts inference inferences pred prediction predictions preds score scored scores scoring"
)
LABEL_TABLE = _set(
    "actual actuals annotations feedback label labels outcome outcomes review reviews truth truths"
)
POSITIVES_TABLE = _set(
    "cancellations chargebacks churned clicks confirmed conversions defaults disputes positives"
)

# In the names of columns.
TIME = _set("at date datetime day dt epoch ms on time timestamp ts when")
PREDICTION_TIME = _set("event inference predicted prediction request requested score scored served")
LABEL_TIME = _set(
    "annotated arrived closed completed confirmed decided delivered finished known label labeled"
    " labelled outcome reported resolved reviewed settled verified"
)
OTHER_TIME = _set("birth born dob due expires expiry exported ingested loaded signup")
AMOUNT = _set("amount amt eur gbp usd")
SCORE = _set(
    "conf confidence likelihood logit p prob proba probabilities probability probas probs"
    " propensity risk score scores"
)
PREDICTED = _set(
    "decision estimate estimated eta flagged forecast guess hat output pred predicted prediction"
    " yhat"
)
LABEL = _set("actual gt label obs observed outcome target true truth")
MAYBE_LABEL = _set(
    "abusive answer churn churned class clicked converted corrected defaulted final fraud"
    " fraudulent gold is malicious result spam status toxic verdict was y"
)
CLASS = _set("category class label")
# is_mobile and is_gold are no labels.
QUALIFIER = _set("corrected final gold is status was")
BESIDE_A_LABEL = _set("as did flag ground has human id manual name the value")
# As in target_country and true_ip.
OFTEN_NO_LABEL = _set("obs target true")
RIGHT = _set("correct right thumb thumbs")
BESIDE_RIGHT = _set("answer is model prediction up user was")
REVIEWER = _set("annotator judge labeler labeller moderator rater reviewer voter worker")
THRESHOLD = _set("cut cutoff cutpoint thr thresh threshold")
ID = _set("guid id key no number ref reference uuid")
PERSON = _set("account client customer device member merchant patient session user")
SEGMENT = _set(
    "channel country currency device language locale market plan platform product region segment"
    " site tier"
)

# In the values of labels and decisions, and in names that are made from them.
POSITIVE_CLASS = _set("1 pos positive true yes")
POSITIVE = _set(
    "abuse anomalous anomaly bad chargeback churn churned default defaulted fraud fraudulent"
    " malicious outlier pos spam toxic"
)
NEGATIVE = _set(
    "benign clean genuine good ham inlier legit legitimate neg no non normal not ok paid retained"
    " stayed"
)
# Labels that need no `positive` or `negative` setting.
YES_OR_NO = _set("0 1 f false n negative no positive t true y yes")
UNDECIDED = _set(
    "inconclusive open pending skipped tbd undecided unknown unlabeled unlabelled unreviewed unsure"
)
