"""examples/breast_cancer.py in scikit-learn: the same models, folds and five pictures."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn import datasets, metrics, model_selection
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale


def save(name):
    plt.tight_layout()
    plt.savefig(f"{name}.png", dpi=130)
    plt.figure()


X, benign = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
y = 1 - benign
plt.colorbar(plt.imshow(X.corr()))
plt.xticks(range(30), X.columns, rotation=90)
plt.yticks(range(30), X.columns)
save("correlation")

exact = PCA().fit(scale(X))
scores = PCA(3).fit_transform(scale(X))
plt.plot(exact.explained_variance_ratio_)
save("scree")
plt.scatter(*scores.T[:2], c=y)
save("scores")
plt.scatter(*scores.T[:2], c=y)
for name, tip in zip(X.columns, 30 * exact.components_[:2].T, strict=True):
    plt.annotate(name, (0, 0), tip, arrowprops={"arrowstyle": "<-"})
save("biplot")

nearest = make_pipeline(StandardScaler(), KNeighborsClassifier())
X_train, X_test, y_train, y_test = model_selection.train_test_split(X, y, test_size=0.2, stratify=y)
metrics.ConfusionMatrixDisplay.from_estimator(nearest.fit(X_train, y_train), X_test, y_test)
save("confusion")

folds = model_selection.RepeatedStratifiedKFold(n_repeats=5, random_state=0)
classical = [
    LinearDiscriminantAnalysis(solver="lsqr"),
    QuadraticDiscriminantAnalysis(solver="eigen", tol=0),
    LogisticRegression(solver="newton-cholesky"),
    KNeighborsClassifier(),
    DummyClassifier(),
]
for prepare, networks in [
    ([StandardScaler()], [(4, 8, 4), (16, 16), (32,)]),
    ([StandardScaler(), PCA(3)], [(2, 4, 2), (8, 8), (16,)]),
]:
    for classifier in [*classical, *map(MLPClassifier, networks)]:
        rates = ["accuracy", "precision", "recall", "f1"]
        model = make_pipeline(*prepare, classifier)
        result = model_selection.cross_validate(model, X, y, cv=folds, scoring=rates)
        print(classifier, [np.mean(result[f"test_{rate}"]) for rate in rates])

grid = {"kneighborsclassifier__n_neighbors": range(1, 22, 2)}
print(model_selection.GridSearchCV(nearest, grid, cv=folds).fit(X, y).best_params_)
