"""Compiles against the AAR's classes, and runs them on this machine's JVM."""

import os
import zipfile
from pathlib import Path

from tests.bindings.support import BUILT, run

HERE = Path(__file__).parent
NATIVE = BUILT / "jni/x86_64"
ANDROID_JAR = os.environ["GEARBOX_ANDROID_JAR"]
JSON_JAR = "/usr/share/java/com.android.json.jar"
JUNIT_JARS = ["/usr/share/java/junit4.jar", "/usr/share/java/hamcrest.jar"]


def unpack_aar(folder):
    [path] = BUILT.glob("aar/*.aar")
    zipfile.ZipFile(path).extractall(folder)
    return folder


def joined(*paths):
    return os.pathsep.join(map(str, paths))


def compile_java(sources, folder, *jars):
    """With the stand-ins for Android. Gives the class path."""
    path = joined(folder, *jars, JSON_JAR, *JUNIT_JARS, ANDROID_JAR)
    stand_ins = HERE.glob("android/**/*.java")
    run("javac", "-encoding", "UTF-8", "-cp", path, "-d", folder, *stand_ins, *sources)
    return path


def java(class_path, *arguments, **properties):
    """Under the checks of JNI, which must find nothing. A JVM that it starts gets the same."""
    properties["java.library.path"] = NATIVE
    options = ["-Xcheck:jni", "-XX:+AllowUserSignalHandlers", "-XX:+UseSerialGC", "-Xmx512m"]
    options += ["--add-opens=java.base/java.io=ALL-UNNAMED"]
    options += [f'"-D{name}={value}"' for name, value in properties.items()]
    variables = {"CLASSPATH": class_path, "JDK_JAVA_OPTIONS": " ".join(options)}
    done = run("java", *arguments, env=os.environ | variables)
    assert "WARNING" not in done.stdout, done.stdout
    return done.stdout
