"""The parts of the docstrings that the regressor and the classifier share."""

PARAMETERS = """\
hidden_layer_sizes : array-like of int, default=(100,)
        The units in each hidden layer. An empty tuple gives a linear model.
    activation : str or tuple of str, default="relu"
        "identity", "logistic" (or "sigmoid"), "tanh", "relu", "softplus",
        "leaky_relu" (slope 0.01 below zero), "silu" or "gelu". A tuple gives one for
        each hidden layer.
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        L-BFGS takes all rows at once and suits small data. Of the options that steer
        training, it reads only `alpha`, `max_iter`, `max_fun` and `tol`.
    alpha : float, default=0.0001
        The strength of the L2 penalty, which is divided by the rows of a batch.
    batch_size : int, "auto" or "full", default="auto"
        Rows for each update. "auto" is 200 at most, and 1 is online learning.
    learning_rate : str, default="constant"
        The schedule. "cosine" warms up for 5% of `max_iter` and then falls to 0, and
        the training loss does not stop it early. For SGD only: "invscaling" divides
        the rate by (rows seen + 1) ** `power_t`, and "adaptive" divides it by 5 at
        each plateau. `partial_fit` takes "cosine" for "constant".
    learning_rate_init : float, default=0.001
        The rate that the schedule scales.
    power_t : float, default=0.5
        The exponent of "invscaling".
    max_iter : int, default=200
        The most epochs, or L-BFGS iterations, in one `fit`.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights, the validation split, the shuffles and dropout.
    tol : float, default=0.0001
        The least gain in loss or validation score that counts as progress.
    verbose : bool, default=False
        Show a progress bar in a terminal or notebook, and a line an epoch elsewhere.
    warm_start : bool, default=False
        Whether `fit` continues from the present weights.
    momentum : float, default=0.9
        The share of SGD's last step that its next one keeps.
    nesterovs_momentum : bool, default=True
        Whether that momentum looks one step ahead.
    early_stopping : bool, default=False
        Stop when the validation score stalls, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
        The share of rows that `early_stopping` holds out, unless `fit` gets `X_val`.
    beta_1 : float, default=0.9
        The decay of Adam's running mean of gradients.
    beta_2 : float, default=0.999
        The decay of Adam's running mean of their squares.
    epsilon : float, default=1e-8
        Keeps Adam's divisor from 0.
    n_iter_no_change : int, default=10
        Training stops after more than this many epochs in a row without progress.
    max_fun : int, default=15000
        The most evaluations of the loss that L-BFGS may make.
    dropout : float, default=0.0
        The share of hidden units that each row leaves out in training.
    weight_decay : float, default=0.0
        Each update shrinks the weights by this times the learning rate, as in AdamW.
    standardize : "auto" or bool, default="auto"
        Whether to train on standardized X and, in regression, y. "auto" does so for
        whichever does not look scaled already. The fitted weights and the predictions
        are in raw units either way.
    dtype : {"float32", "float64", "bfloat16"} or None, default=None
        The precision of the model. None is float32 for float32 X, else float64.
        "bfloat16" is a float32 model whose wide layers train with bfloat16 products,
        on a processor that has them.
    n_threads : int or None, default=None
        The most threads to use. It never changes a result.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train and predict."""

ATTRIBUTES = """\
coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, units). Edits to them take effect.
    intercepts_ : list of ndarray
        Each layer's biases, of shape (units,). Edits to them take effect.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the model's sensitivity. `fit` sets it, and
        `partial_fit` removes it.
    standardized_ : tuple of str
        Which of "X" and "y" were standardized. Losses are those of that problem.
    loss_ : float
        The last training loss, penalty included.
    loss_curve_ : list of float
        The training loss of each epoch.
    best_loss_ : float or None
        The lowest training loss. None with early stopping.
    validation_scores_ : list of float or None
        The score after each epoch, if there were validation rows: R², accuracy, or
        the negated loss for "absolute_error", "huber" and "quantile".
    validation_loss_curve_ : list of float or None
        The loss on those rows, without the penalty.
    best_validation_score_ : float or None
        The score of the epoch that early stopping kept.
    n_iter_ : int
        The epochs, or L-BFGS iterations, of the last call.
    t_ : int
        The rows that Adam or SGD has seen, over all epochs.
    n_layers_ : int
        The hidden layers, plus 2.
    n_outputs_ : int
        The units of the last layer.
    out_activation_ : str
        "identity", "exp", "logistic" or "softmax".
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any."""
